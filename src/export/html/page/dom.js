// Making elements. Text only ever enters the page as text nodes and attribute values.

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, value);
    element.append(...children);
    return element;
}

/**
 * @param {string} text
 * @param {Record<string, string>} attributes
 * @param {() => void} action
 */
export function makeButton(text, attributes, action) {
    const button = make("button", {type: "button", ...attributes}, text);
    button.addEventListener("click", action);
    return button;
}

/**
 * Replaces an element's children, and gives the focus back to the one that has the same key.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
export function refill(parent, children) {
    const focused = document.activeElement;
    const key = parent.contains(focused) ? focused?.getAttribute("data-key") : null;
    const fragment = document.createDocumentFragment();
    for (const child of children)
        fragment.append(child);
    parent.replaceChildren(fragment);
    const successor = key && parent.querySelector(`[data-key="${key}"]`);
    if (successor instanceof HTMLElement)
        successor.focus({preventScroll: true});
}

/**
 * Sizes a canvas in CSS pixels, which clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    return context;
}

/**
 * @param {{clientX: number, clientY: number}} point
 * @param {(Node | string)[]} content
 */
export function showTooltip(point, content) {
    const tooltip = byId("tooltip"), gap = 14;
    tooltip.replaceChildren(...content);
    tooltip.hidden = false;
    const left = Math.min(point.clientX + gap, innerWidth - tooltip.offsetWidth - 4);
    const fitsBelow = point.clientY + gap + tooltip.offsetHeight < innerHeight;
    const top = point.clientY + (fitsBelow ? gap : -gap - tooltip.offsetHeight);
    tooltip.style.transform = `translate(${Math.max(left, 0)}px, ${Math.max(top, 0)}px)`;
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
