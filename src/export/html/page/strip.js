// Activity over time, in which a range can be selected.
import {themeColor} from "./colors.js";
import {byId, hideTooltip, make, prepareCanvas, showTooltip} from "./dom.js";
import {formatMoment, formatWeight} from "./format.js";
import {remembered} from "./view.js";
import {outermostNodes, seriesFactors} from "./weights.js";

/** @typedef {import("./view.js").View} View */

const BARS_HEIGHT = 36;
const AXIS_HEIGHT = 15;

/**
 * Marks the nodes whose stack holds a match of the search, or else the chosen function.
 * @param {View} view
 */
function markedNodes({profile, found, state}) {
    const isMarked = new Uint8Array(profile.nodes.count);
    for (const node of found?.nodes ?? outermostNodes(profile, func => func === state.func))
        isMarked.fill(1, node, profile.nodes.end[node]);
    return isMarked;
}

/** @param {View} view */
function weighBuckets(view) {
    const {cells, about} = view.profile;
    const factors = seriesFactors(view.profile, view.state, false), isMarked = markedNodes(view);
    const all = new Float64Array(about.bucketCount), marked = all.slice();
    for (let i = 0; i < cells.count; i++) {
        const weight = cells.weight[i] * factors[cells.series[i]];
        all[cells.bucket[i]] += weight;
        marked[cells.bucket[i]] += weight * isMarked[cells.node[i]];
    }
    return {all, marked};
}

/**
 * @param {View} view
 * @param {number} bucket
 */
function bucketStart({profile: {about}}, bucket) {
    return Math.min(bucket * about.bucketWidth, about.duration);
}

/**
 * @param {View} view
 * @param {number} from
 * @param {number} to
 */
export function rangeText(view, from, to) {
    const {duration} = view.profile.about;
    return [from, to].map(edge => formatMoment(bucketStart(view, edge), duration)).join(" to ");
}

export class Strip {
    /** @param {import("./state.js").Navigate} navigate */
    constructor(navigate) {
        this.navigate = navigate;
        this.holder = byId("strip");
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("strip-canvas"));
        /** @type {View | null} */
        this.view = null;
        this.bars = {all: new Float64Array(), marked: new Float64Array()};
        this.lastBars = remembered();
        /** @type {{start: number, end: number, x: number} | null} */
        this.drag = null;

        this.canvas.addEventListener("pointerdown", event => this.onPress(event));
        this.canvas.addEventListener("pointermove", event => this.onMove(event));
        this.canvas.addEventListener("pointerup", event => this.onRelease(event));
        this.canvas.addEventListener("pointerleave", hideTooltip);
        this.holder.addEventListener("keydown", event => this.onKey(event));
        new ResizeObserver(() => this.draw()).observe(this.holder);
    }

    /** @param {View} view */
    show(view) {
        const {event, threads, stacks, search, func} = view.state;
        this.view = view;
        this.holder.hidden = !view.event.isTimed;
        if (view.event.isTimed)
            this.bars = this.lastBars([event, threads, stacks, search, func],
                                      () => weighBuckets(view));
        this.draw();
    }

    /** @param {View} view */
    range(view) {
        const {drag} = this;
        return drag ? {from: Math.min(drag.start, drag.end), to: Math.max(drag.start, drag.end) + 1}
            : {from: view.state.from, to: view.state.to};
    }

    draw() {
        const {view} = this, width = this.holder.clientWidth;
        if (!view?.event.isTimed)
            return;
        const context = prepareCanvas(this.canvas, width, BARS_HEIGHT + AXIS_HEIGHT);
        /** @param {number} bucket */
        const xOf = bucket => width * bucketStart(view, bucket) / view.profile.about.duration;
        const {from, to} = this.range(view), {all, marked} = this.bars;
        if (to) {
            context.fillStyle = themeColor("chosen");
            context.fillRect(xOf(from), 0, xOf(to) - xOf(from), BARS_HEIGHT);
        }
        const scale = (BARS_HEIGHT - 2) / Math.max(...all, 1);
        /** @type {[Float64Array, string][]} */
        const layers = [[all, "bar"], [marked, view.found ? "match" : "accent"]];
        for (const [weights, color] of layers) {
            context.fillStyle = themeColor(color);
            weights.forEach((weight, bucket) => {
                const room = xOf(bucket + 1) - xOf(bucket);
                const height = weight && Math.max(weight * scale, 1);
                context.globalAlpha = to && (bucket < from || bucket >= to) ? 0.3 : 1;
                context.fillRect(xOf(bucket), BARS_HEIGHT - height, room > 4 ? room - 1 : room,
                                 height);
            });
        }
        context.globalAlpha = 1;
        this.drawAxis(context, width, view.profile.about.duration);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} duration
     */
    drawAxis(context, width, duration) {
        const least = duration * 90 / Math.max(width, 90);
        const power = 10 ** Math.floor(Math.log10(least));
        const step = power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
        context.fillStyle = themeColor("quiet");
        context.font = context.font.replace("12px", "10px");
        for (let time = 0; time < duration - least / 2; time += step) {
            const x = Math.round(width * time / duration);
            context.fillRect(x, BARS_HEIGHT, 1, 5);
            context.fillText(formatMoment(time, duration), x + 4, BARS_HEIGHT + 9);
        }
    }

    /**
     * @param {View} view
     * @param {PointerEvent} event
     */
    bucketAt({profile: {about}}, event) {
        const time = about.duration * event.offsetX / this.holder.clientWidth;
        return Math.min(Math.max(Math.floor(time / about.bucketWidth), 0), about.bucketCount - 1);
    }

    /** @param {PointerEvent} event */
    onPress(event) {
        if (!this.view || event.button)
            return;
        const bucket = this.bucketAt(this.view, event);
        this.drag = {start: bucket, end: bucket, x: event.offsetX};
        this.canvas.setPointerCapture(event.pointerId);
    }

    /** @param {PointerEvent} event */
    onMove(event) {
        const {view, drag} = this;
        if (!view)
            return;
        const bucket = this.bucketAt(view, event);
        if (drag) {
            drag.end = bucket;
            this.draw();
        }
        const {from, to} = drag ? this.range(view) : {from: bucket, to: bucket + 1};
        const weight = this.bars.all.subarray(from, to).reduce((sum, each) => sum + each, 0);
        showTooltip(event, [make("b", {}, rangeText(view, from, to)),
                            `${formatWeight(view.event, weight)} of ${view.event.name}`,
                            make("div", {class: "quiet"}, drag ? "" : "Drag to select a range")]);
    }

    /** @param {PointerEvent} event */
    onRelease(event) {
        const {view, drag} = this;
        if (!view || !drag)
            return;
        const range = this.range(view), isClick = Math.abs(event.offsetX - drag.x) < 3;
        this.drag = null;
        this.navigate(isClick && view.state.to ? {from: 0, to: 0} : range);
    }

    /**
     * The arrows move the range, and with Shift its end.
     * @param {KeyboardEvent} event
     */
    onKey(event) {
        const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
        if (!this.view || !step || event.altKey)
            return;
        event.preventDefault();
        const {from, to} = this.view.state;
        const range = to ? {from: event.shiftKey ? from : from + step, to: to + step}
            : {from: 0, to: 1};
        if (range.from >= 0 && range.from < range.to && range.to <= this.bars.all.length)
            this.navigate(range, to > 0);
    }
}
