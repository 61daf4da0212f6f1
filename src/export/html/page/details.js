// One function's callers, callees and lines.
import {baseAndNew, placeOf, weightAndShare} from "./describe.js";
import {byId, make, makeButton, refill} from "./dom.js";
import {countOf, formatCount} from "./format.js";
import {UNZOOMED} from "./state.js";
import {nameCell, weightCell} from "./table.js";
import {weighCalls} from "./weights.js";

/**
 * @typedef {import("./view.js").View} View
 * @typedef {import("./state.js").Navigate} Navigate
 */

const MOST_ROWS = 50;

/**
 * @param {string} id
 * @param {string[]} figures The titles of the columns of weights.
 * @param {string} title
 * @param {HTMLElement[]} rows
 * @param {number} count How many there are, shown or not.
 */
function detailTable(id, figures, title, rows, count) {
    if (!count)
        return [];
    const head = make("tr", {}, ...figures.map(text => make("th", {class: "weight"}, text)),
                      make("th", {}, title));
    const rest = count > rows.length
        ? [make("p", {class: "quiet"}, `and ${formatCount(count - rows.length)} more`)] : [];
    return [make("table", {id}, make("thead", {}, head), make("tbody", {}, ...rows)), ...rest];
}

/**
 * @param {View} view
 * @param {number} func
 * @param {boolean} wantsCallers
 * @param {Navigate} navigate
 */
function callTable(view, func, wantsCallers, navigate) {
    const id = wantsCallers ? "callers" : "callees";
    const sides = (view.base ? [view.base, view.weights] : [view.weights]).map(side =>
        ({calls: weighCalls(view.profile, side.total, func, wantsCallers), whole: side.total[0]}));
    /** @param {number} other */
    const sum = other => sides.reduce((total, side) => total + side.calls[other], 0);
    const others = [...sides[0].calls.keys()].filter(sum).sort((a, b) => sum(b) - sum(a) || a - b);
    const rows = others.slice(0, MOST_ROWS).map(other =>
        make("tr", {}, ...sides.map(side => weightCell(view, side.calls[other], side.whole)),
             nameCell(view, other, navigate, id)));
    return detailTable(id, view.base ? ["Base", "New"] : ["Total"],
                       wantsCallers ? "Callers" : "Callees", rows, others.length);
}

/**
 * The heaviest lines, in the order of the source. They are not kept by thread or by time.
 * @param {View} view
 * @param {number} func
 */
function lineTable(view, func) {
    const {lines, about} = view.profile, {state} = view;
    const own = [...lines.func.keys()].filter(i =>
        lines.func[i] === func && lines.event[i] === state.event);
    const shown = own.sort((a, b) => lines.total[b] - lines.total[a]).slice(0, MOST_ROWS)
        .sort((a, b) => lines.file[a] - lines.file[b] || lines.line[a] - lines.line[b]);
    const whole = eventWeight(view);
    const rows = shown.map(i => {
        const path = about.strings[lines.file[i]];
        const source = about.strings[lines.source[i]];
        const place = `${path.slice(path.lastIndexOf("/") + 1)}:${lines.line[i]}`;
        return make("tr", {}, weightCell(view, lines.self[i], whole),
                    weightCell(view, lines.total[i], whole),
                    make("td", {class: "name", title: `${path}:${lines.line[i]}\n${source}`},
                         make("span", source ? {class: "quiet"} : {}, place), " ",
                         make("code", {}, source)));
    });
    return detailTable("lines", ["Self", "Total"], unnarrowed(view, "Lines"), rows, own.length);
}

/**
 * The title of a table that does not follow the choice of threads and time.
 * @param {View} view
 * @param {string} title
 */
function unnarrowed({state}, title) {
    return state.threads || state.stacks || state.to ? `${title}, in the whole recording` : title;
}

/**
 * The event's weight, whatever else is selected.
 * @param {View} view
 */
function eventWeight({profile: {cells, series}, state, event}) {
    let weight = 0;
    for (let i = 0; i < cells.count; i++)
        weight += series[cells.series[i]].event === state.event ? cells.weight[i] : 0;
    return weight * event.scale;
}

/**
 * @param {View} view
 * @param {number} func
 */
function functionFigures(view, func) {
    const {weights, base} = view;
    /** @param {"funcSelf" | "funcTotal"} measure */
    const figure = measure => base ? baseAndNew(view, base[measure][func], weights[measure][func])
        : weightAndShare(view, weights[measure][func]);
    return `${view.event.isOffCpu && !base ? "Waited" : "Self"} ${figure("funcSelf")} · ` +
        `Total ${figure("funcTotal")}`;
}

/**
 * @param {View} view
 * @param {number} func
 * @param {Navigate} navigate
 */
function functionDetails(view, func, navigate) {
    /**
     * @param {string} text
     * @param {number} inverted
     */
    const graphButton = (text, inverted) => makeButton(text, {"data-key": `graph${inverted}`}, () =>
        navigate({root: func, inverted, ...UNZOOMED}));
    return [make("header", {},
                 make("h2", {}, view.profile.functions.name[func]),
                 make("p", {class: "quiet"}, placeOf(view, func).join(" · ")),
                 make("p", {class: "actions"},
                      make("span", {id: "figures"}, functionFigures(view, func)),
                      graphButton("Graph its callers", 1), graphButton("Graph its callees", 0))),
            ...wakeTable(view),
            ...callTable(view, func, true, navigate), ...callTable(view, func, false, navigate),
            ...lineTable(view, func)];
}

/**
 * Who ended the waits of the chosen function, or of all.
 * @param {View} view
 */
function wakeTable(view) {
    const {about, functions} = view.profile, chosen = view.state.func;
    const wakes = about.wakes.filter(({func}) =>
        view.event.isOffCpu && (chosen < 0 || func === chosen));
    const whole = wakes.length && eventWeight(view);
    const rows = wakes.slice(0, MOST_ROWS).map(({waker, woken, func, count, weight}) => {
        const who = `${waker} woke ${woken}`;
        const how = ` in ${functions.name[func]}, ${countOf(count, "time")}`;
        return make("tr", {}, weightCell(view, weight, whole),
                    make("td", {class: "name", title: who + how}, who,
                         make("span", {class: "quiet"}, how)));
    });
    return detailTable("wakes", ["Waited"], unnarrowed(view, "Who woke whom"), rows, wakes.length);
}

/**
 * @param {View} view
 * @param {Navigate} navigate
 */
export function showDetails(view, navigate) {
    const {func} = view.state;
    const content = func < 0 ? wakeTable(view) : functionDetails(view, func, navigate);
    byId("help").hidden = content.length > 0;
    refill(byId("details"), content);
}
