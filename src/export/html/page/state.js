// What the reader has chosen. It lives in the address, so the back button and a copied link work.

const DEFAULT_STATE = {
    event: -1, // The main one.
    threads: "", // "p" and a process, "t" and a thread, or "n" and a series with the wanted name.
    stacks: "", // "recorded" or "stitched".
    from: 0, // Buckets of time; `to` is past the last, or 0 for no range.
    to: 0,
    inverted: 0,
    unfolded: 0,
    root: -1, // A function, all of whose calls are merged into the graph's root.
    zoom: 0, // A node of the zoomed box, and that box's depth.
    depth: 0,
    func: -1, // The function whose details are shown.
    search: "",
    sort: "", // A column's key; "-" before it reverses the order.
    side: "", // Of a comparison: "base" or "new".
};

/**
 * @typedef {typeof DEFAULT_STATE} State
 * @typedef {(change: Partial<State>, replacesEntry?: boolean) => void} Navigate
 */

export const UNZOOMED = {zoom: 0, depth: 0};

/** @returns {State} */
export function readState() {
    const given = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(DEFAULT_STATE).map(([key, usual]) => {
        const text = given.get(key);
        if (typeof usual === "string")
            return [key, text ?? usual];
        return [key, text && /^\d{1,9}$/.test(text) ? Number(text) : usual];
    });
    return Object.fromEntries(entries);
}

/**
 * @param {State} state
 * @param {boolean} replacesEntry
 */
export function writeState(state, replacesEntry) {
    const given = new URLSearchParams();
    for (const [key, value] of Object.entries(state)) {
        if (value !== DEFAULT_STATE[/** @type {keyof State} */ (key)])
            given.set(key, String(value));
    }
    if (String(given) === location.hash.slice(1))
        return;
    const address = `${location.href.split("#")[0]}#${given}`;
    try {
        history[replacesEntry ? "replaceState" : "pushState"](null, "", address);
    } catch {
        // A sandboxed frame has no history, and Safari limits how often it changes.
    }
}
