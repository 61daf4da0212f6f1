// Numbers as people read them, the same in every locale.

/** @typedef {import("./profile.js").EventInfo} EventInfo */

/** @param {number} count */
export function formatCount(count) {
    return Math.round(count).toLocaleString("en-US");
}

/** @param {number} value */
function threeDigits(value) {
    return value >= 999.5 ? formatCount(value)
        : value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
    /** @type {[number, string][]} */
    const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
    for (const [size, unit] of units) {
        if (nanoseconds >= size * 0.9995)
            return `${threeDigits(nanoseconds / size)} ${unit}`;
    }
    return nanoseconds ? `${Math.round(nanoseconds)} ns` : "0";
}

/**
 * A time on the strip's axis, with every digit that it has.
 * @param {number} nanoseconds
 * @param {number} duration
 */
export function formatMoment(nanoseconds, duration) {
    return duration >= 1e9 ? `${+(nanoseconds / 1e9).toFixed(3)} s`
        : `${+(nanoseconds / 1e6).toFixed(3)} ms`;
}

/**
 * @param {EventInfo} event
 * @param {number} weight
 */
export function formatWeight(event, weight) {
    if (event.isTime)
        return formatTime(weight);
    /** @type {[number, string][]} */
    const units = [[1e12, "T"], [1e9, "G"], [1e6, "M"]];
    const unit = units.find(([size]) => weight >= size * 0.9995);
    if (unit)
        return `${threeDigits(weight / unit[0])} ${unit[1]}`;
    return weight < 99.95 ? String(+weight.toFixed(1)) : formatCount(weight);
}

/**
 * Only nothing reads as 0%, and only everything as 100%.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole ? 100 * part / whole : 0;
    if (percent > 0 && percent < 0.05)
        return "<0.1%";
    return `${(part < whole ? Math.min(percent, 99.9) : percent).toFixed(1)}%`;
}

/**
 * @param {EventInfo} event
 * @param {number} difference
 */
export function formatDifference(event, difference) {
    const sign = difference > 0 ? "+" : difference < 0 ? "−" : "";
    return sign + formatWeight(event, Math.abs(difference));
}

/**
 * @param {number} base
 * @param {number} weight
 * @param {boolean} isOnBothSides Whether the code ran on both, even if one of these weights is 0.
 */
export function formatChange(base, weight, isOnBothSides = false) {
    if (!base)
        return isOnBothSides ? "from 0" : "added";
    if (!weight && !isOnBothSides)
        return "removed";
    return `${weight < base ? "−" : "+"}${(100 * Math.abs(weight - base) / base).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function countOf(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}
