// Everything that follows from the profile and the reader's choices, computed only when it changes.
import {BoxTree} from "./boxes.js";
import {matchFunctions, outermostNodes, weigh} from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./state.js").State} State
 * @typedef {ReturnType<typeof makeView>} View
 */

/**
 * Gives a function that repeats its last result for as long as the keys stay the same.
 * @returns {<T>(keys: unknown[], compute: () => T) => T}
 */
export function remembered() {
    /** @type {unknown[] | null} */
    let lastKeys = null;
    /** @type {any} */
    let result;
    return (keys, compute) => {
        if (!lastKeys || keys.some((key, i) => key !== lastKeys?.[i]))
            result = compute();
        lastKeys = keys;
        return result;
    };
}

const lastWeights = remembered(), lastTree = remembered(), lastSearch = remembered();

/**
 * An address can hold anything, so what the profile lacks becomes the default.
 * @param {Profile} profile
 * @param {State} state
 * @returns {State}
 */
function validState({about, functions}, state) {
    const isKnown = about.series.some(series => series.event === state.event);
    const event = isKnown ? state.event : about.mainEvent;
    const to = about.events[event].isTimed ? Math.min(state.to, about.bucketCount) : 0;
    const range = state.from < to ? {to} : {from: 0, to: 0};
    /** @param {number} func */
    const known = func => func < functions.count ? func : -1;
    return {...state, ...range, event, root: known(state.root), func: known(state.func)};
}

/**
 * @param {Profile} profile
 * @param {string} text
 */
function search(profile, text) {
    const isMatch = matchFunctions(profile, text);
    return {isMatch, nodes: outermostNodes(profile, func => isMatch[func] > 0)};
}

/**
 * @param {Profile} profile
 * @param {State} given
 */
export function makeView(profile, given) {
    const state = validState(profile, given);
    const {weights, base} = lastWeights(
        [state.event, state.threads, state.stacks, state.from, state.to],
        () => ({weights: weigh(profile, state, false),
                base: profile.isComparison ? weigh(profile, state, true) : null}));
    const tree = lastTree([weights, state.inverted, state.root],
                          () => new BoxTree(profile, weights, base, !!state.inverted, state.root));
    return {profile, state, weights, base, tree, event: profile.about.events[state.event],
            whole: weights.total[0], zoomed: tree.find(state.zoom, state.depth),
            found: lastSearch([state.search],
                              () => state.search ? search(profile, state.search) : null)};
}
