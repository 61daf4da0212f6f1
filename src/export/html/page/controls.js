// The header and the controls above the graph.
import {changeColor, isDark, kindColor, kindName, makeSwatch} from "./colors.js";
import {baseAndNew, boxName, samplesText, weightAndShare} from "./describe.js";
import {byId, make, makeButton, refill} from "./dom.js";
import {countOf, formatCount, formatWeight} from "./format.js";
import {canFold} from "./layout.js";
import {INLINED, INLINE_KIND} from "./profile.js";
import {UNZOOMED} from "./state.js";
import {rangeText} from "./strip.js";
import {remembered} from "./view.js";
import {seriesFactors} from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Series} Series
 * @typedef {import("./view.js").View} View
 * @typedef {import("./state.js").Navigate} Navigate
 */

const MOST_CHOICES = 1000;
const lastThreadChoices = remembered(), lastKinds = remembered();

/** @param {string} id */
export function fieldById(id) {
    return /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(id));
}

/** @param {Profile} profile */
export function showHeader({about, series, isComparison}) {
    document.title = about.title;
    byId("title").textContent = byId("title").title = about.title;
    byId("subtitle").textContent = about.subtitle;
    byId("verdict").textContent = about.verdict;
    byId("gate").textContent = about.gate;
    refill(byId("key-facts"), about.facts.filter(fact => fact.isKey).map(({name, value}) =>
        make("li", {title: value}, make("span", {class: "quiet"}, `${name} `), value)));
    refill(byId("facts"), about.facts.flatMap(({name, value}) =>
        [make("dt", {}, name), make("dd", {}, value)]));
    refill(byId("warning-list"), about.warnings.map(({code, message}) =>
        make("li", {}, `${message} `, make("code", {class: "quiet"}, `[${code}]`))));
    byId("warnings").hidden = !about.warnings.length;
    byId("warning-summary").textContent =
        `${countOf(about.warnings.length, "warning")}: ${about.warnings[0]?.message}`;
    refill(byId("event"), about.events.flatMap(({name}, i) =>
        series.some(each => each.event === i) ? [make("option", {value: `${i}`}, name)] : []));
    byId("threads").hidden = isComparison;
    byId("side").hidden = !isComparison;
    byId("stacks").hidden = !series.some(each => each.isStitched);
    document.body.classList.toggle("comparison", isComparison);
}

/**
 * The heaviest groups of threads, as options.
 * @param {View} view
 * @param {Float64Array} weights Of each series.
 * @param {"process" | "thread" | "name"} key What a group's series have in common.
 * @param {(series: Series, count: number, index: number) => string[]} describe A value and a label.
 */
function groupChoices(view, weights, key, describe) {
    /** @type {Map<string | number, {first: number, threads: Set<number>, weight: number}>} */
    const groups = new Map();
    view.profile.series.forEach((series, i) => {
        const group = groups.get(series[key]) ?? {first: i, threads: new Set(), weight: 0};
        if (weights[i])
            group.threads.add(series.thread);
        group.weight += weights[i];
        groups.set(series[key], group);
    });
    const sorted = [...groups.values()].filter(group => group.weight)
        .sort((a, b) => b.weight - a.weight);
    const options = sorted.slice(0, MOST_CHOICES).map(({first, threads, weight}) => {
        const [value, label] = describe(view.profile.series[first], threads.size, first);
        return make("option", {value}, `${label} – ${formatWeight(view.event, weight)}`);
    });
    if (sorted.length > MOST_CHOICES)
        options.push(make("option", {disabled: ""},
                          `and ${formatCount(sorted.length - MOST_CHOICES)} lighter ones`));
    return options;
}

/** @param {View} view */
function threadChoices(view) {
    const {cells, series} = view.profile;
    const factors = seriesFactors(view.profile, {...view.state, threads: "", stacks: ""}, false);
    const weights = new Float64Array(series.length);
    for (let i = 0; i < cells.count; i++)
        weights[cells.series[i]] += cells.weight[i] * factors[cells.series[i]];
    const lastNames = new Map(series.map(({thread, name}) => [thread, name]));
    const byProcess = groupChoices(view, weights, "process", ({process, processName, pid, run}) =>
        [`p${process}`, `${processName} (pid ${pid}${run && ` in ${run}`})`]);
    const byName = groupChoices(view, weights, "name", ({name}, count, index) =>
        [`n${index}`, `${name} (${countOf(count, "thread")})`]);
    const byThread = groupChoices(view, weights, "thread", ({thread, tid, run}) =>
        [`t${thread}`, `${lastNames.get(thread)} (tid ${tid}${run && ` in ${run}`})`]);
    const isAlike = byName.length !== byThread.length || byThread.length > MOST_CHOICES;
    return [make("option", {value: ""}, "All threads"),
            make("optgroup", {label: "Processes"}, ...byProcess),
            ...isAlike ? [make("optgroup", {label: "Thread names"}, ...byName)] : [],
            make("optgroup", {label: "Threads"}, ...byThread)];
}

/** @param {View} view */
function showThreads(view) {
    const select = fieldById("threads"), value = view.state.threads;
    lastThreadChoices([view.state.event], () => refill(select, threadChoices(view)));
    select.value = value;
    if (select.value !== value) {
        select.append(make("option", {value}, "Threads without this event"));
        select.value = value;
    }
}

/** @param {View} view */
function kindsInUse({profile: {nodes, functions}, weights}) {
    /** @type {Set<number>} */
    const kinds = new Set();
    for (let node = 1; node < nodes.count; node++) {
        if (weights.total[node])
            kinds.add(nodes.flags[node] & INLINED ? INLINE_KIND : functions.kind[nodes.func[node]]);
    }
    return [...kinds].sort();
}

/** @param {View} view */
function showLegend(view) {
    const dark = isDark();
    const entries = view.base
        ? [["Grew", changeColor(1, 2, true, dark)], ["Shrank", changeColor(2, 1, true, dark)],
           ["Within noise", changeColor(1, 1, false, dark)]]
        : lastKinds([view.weights], () => kindsInUse(view))
            .map(kind => [kindName(kind), kindColor(kind, "", dark)]);
    refill(byId("legend"), entries.map(([name, color]) => make("li", {}, makeSwatch(color), name)));
}

/** @param {View} view */
function matchText(view) {
    const {found, weights, base} = view;
    if (!found)
        return "";
    /** @param {Float64Array} total */
    const matched = total => found.nodes.reduce((sum, node) => sum + total[node], 0);
    const weight = matched(weights.total), before = base ? matched(base.total) : 0;
    if (!weight && !before)
        return "No match";
    return `Matched ${base ? baseAndNew(view, before, weight) : weightAndShare(view, weight)}`;
}

/**
 * What narrows the graph, each with a way to undo it.
 * @param {View} view
 * @param {Navigate} navigate
 */
function showNarrowings(view, navigate) {
    const {state, zoomed, tree} = view;
    /** @type {[string, string | false, Partial<typeof state>][]} */
    const narrowings = [
        ["range", state.to > 0 && rangeText(view, state.from, state.to), {from: 0, to: 0}],
        ["root", state.root >= 0 &&
            `${state.inverted ? "Callers" : "Callees"} of ${boxName(view, tree.root)}`,
         {root: -1, inverted: 0, ...UNZOOMED}],
        ["zoom", zoomed.depth > 0 && `Zoomed to ${boxName(view, zoomed)}`, UNZOOMED],
    ];
    refill(byId("narrowings"), narrowings.flatMap(([key, text, undo]) => text
        ? [makeButton(text, {class: "chip", title: "Undo", "data-key": key}, () => navigate(undo))]
        : []));
}

/**
 * @param {View} view
 * @param {Navigate} navigate
 */
export function showControls(view, navigate) {
    const {state, weights, event} = view;
    for (const id of /** @type {const} */ (["event", "stacks", "side", "search"])) {
        if (fieldById(id).value !== String(state[id]))
            fieldById(id).value = String(state[id]);
    }
    refill(byId("quality"), view.profile.about.quality.filter(item => item.event === state.event)
        .map(({text, isPoor}) => make("li", isPoor ? {class: "poor"} : {}, text)));
    if (!view.base)
        showThreads(view);
    byId("top-down").setAttribute("aria-pressed", String(!state.inverted));
    byId("inverted").setAttribute("aria-pressed", String(!!state.inverted));
    byId("fold").setAttribute("aria-pressed", String(canFold(view) && !state.unfolded));
    fieldById("fold").disabled = !canFold(view);
    byId("matched").textContent = matchText(view);
    byId("status").textContent = view.base
        ? `${event.name}, mean of a run: ${baseAndNew(view, view.base.total[0], view.whole)}`
        : `${formatWeight(event, view.whole)} of ${event.name}` +
          samplesText(view, " in ", weights.samples[0]);
    showNarrowings(view, navigate);
    showLegend(view);
}
