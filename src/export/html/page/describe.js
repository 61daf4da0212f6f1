// The words for a box of the flame graph.
import {kindName} from "./colors.js";
import {make} from "./dom.js";
import {countOf, formatChange, formatDifference, formatShare, formatWeight} from "./format.js";
import {INLINE_KIND} from "./profile.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {import("./view.js").View} View
 */

const MOST_NAMES = 16;

/**
 * @param {View} view
 * @param {Box} box
 */
export function boxName(view, box) {
    return box.func < 0 ? "All" : view.profile.functions.name[box.func];
}

/**
 * @param {View} view
 * @param {Box} box
 */
export function boxKind(view, box) {
    return box.isInlined ? INLINE_KIND : view.profile.functions.kind[box.func];
}

/**
 * @param {View} view
 * @param {number} func
 */
export function placeOf({profile}, func) {
    return [profile.functions.module[func], profile.functions.file[func]].filter(Boolean);
}

/**
 * @param {View} view
 * @param {number} weight
 */
export function weightAndShare(view, weight) {
    return `${formatWeight(view.event, weight)} (${formatShare(weight, view.whole)})`;
}

/**
 * A wait is counted only where it begins, so a range of time has no true count of them.
 * @param {View} view
 * @param {string} lead
 * @param {number} count
 */
export function samplesText({event, state}, lead, count) {
    if (event.isOffCpu)
        return state.to ? "" : lead + countOf(count, "wait");
    return lead + countOf(count, "sample");
}

/**
 * @param {View} view
 * @param {number} base
 * @param {number} weight
 */
export function baseAndNew({event}, base, weight) {
    return `${formatWeight(event, base)} → ${formatWeight(event, weight)}`;
}

/**
 * @param {View} view
 * @param {Box} box
 * @returns {string[]}
 */
export function boxFigures(view, box) {
    if (view.base) {
        const change = `${formatDifference(view.event, box.weight - box.base)}, ` +
            formatChange(box.base, box.weight);
        return [`Base → new: ${baseAndNew(view, box.base, box.weight)}`,
                box.isSignificant ? change : `Within noise (${change})`];
    }
    const figures = [weightAndShare(view, box.weight) + samplesText(view, ", ", box.samples)];
    if (!view.tree.isInverted && box.func >= 0) {
        const below = view.tree.childrenOf(box).reduce((sum, child) => sum + child.weight, 0);
        figures.push(`Self: ${weightAndShare(view, box.weight - below)}`);
    }
    if (view.zoomed.depth && box.depth > view.zoomed.depth)
        figures.push(`${formatShare(box.weight, view.zoomed.weight)} of the zoomed box`);
    return figures;
}

/**
 * @param {View} view
 * @param {Box} box
 */
export function boxTooltip(view, box) {
    const place = box.func < 0 ? [] : [kindName(boxKind(view, box)), ...placeOf(view, box.func)];
    return [make("b", {}, boxName(view, box)),
            ...boxFigures(view, box).map(text => make("div", {}, text)),
            make("div", {class: "quiet"}, place.join(" · "))];
}

/**
 * @param {View} view
 * @param {Box[]} chain
 */
export function chainTooltip(view, chain) {
    const names = chain.slice(0, MOST_NAMES).map(box => make("div", {}, boxName(view, box)));
    return [make("b", {}, `${chain.length} frames that pass their weight along. Click to unfold.`),
            ...names, chain.length > MOST_NAMES ? "…" : ""];
}
