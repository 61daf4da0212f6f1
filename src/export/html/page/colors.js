// A box's hue tells its kind, and its name picks the shade, so a function always looks the same.
import {make} from "./dom.js";
import {KINDS} from "./profile.js";

/** @type {Record<string, [number, number, string]>} Hue, saturation and the legend's word. */
const KIND_LOOKS = {
    user: [36, 88, "User"],
    kernel: [8, 78, "Kernel"],
    jit: [112, 45, "JIT"],
    python: [268, 62, "Python"],
    marker: [220, 8, "No code"],
    waiting: [214, 76, "Waiting"],
    inline: [178, 45, "Inlined"],
};

export function isDark() {
    const chosen = document.documentElement.dataset.theme;
    return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

/** @param {string} name A custom property of page.css. */
export function themeColor(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Gives a number from -1 to 1.
 * @param {string} name
 */
function shadeOf(name) {
    let hash = 2166136261;
    for (let i = 0; i < Math.min(name.length, 200); i++)
        hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
    return (hash >>> 8) % 17 / 8 - 1;
}

/**
 * @param {number} kind
 * @param {string} name Empty for the kind's middle shade.
 * @param {boolean} dark
 */
export function kindColor(kind, name, dark) {
    const [hue, saturation] = KIND_LOOKS[KINDS[kind]], shade = name ? shadeOf(name) : 0;
    return dark ? `hsl(${hue + 4 * shade} ${saturation * 0.7}% ${34 + 3 * shade}%)`
        : `hsl(${hue + 4 * shade} ${saturation}% ${74 + 4 * shade}%)`;
}

/**
 * Orange grew and blue shrank, which the colour-blind can tell apart. Noise is nearly grey.
 * @param {number} base
 * @param {number} weight
 * @param {boolean} isSignificant
 * @param {boolean} dark
 */
export function changeColor(base, weight, isSignificant, dark) {
    const size = Math.min(2 * Math.abs(weight - base) / Math.max(base, weight, 1), 1);
    const hue = weight > base ? 24 : 210;
    if (!isSignificant)
        return `hsl(${hue} ${20 * size}% ${dark ? 24 : 90}%)`;
    return dark ? `hsl(${hue} ${45 + 35 * size}% ${30 + 9 * size}%)`
        : `hsl(${hue} 92% ${82 - 20 * size}%)`;
}

/** @param {string} color */
export function makeSwatch(color) {
    const swatch = make("i", {class: "swatch"});
    swatch.style.background = color;
    return swatch;
}

/** @param {number} kind */
export function kindName(kind) {
    return KIND_LOOKS[KINDS[kind]][2];
}
