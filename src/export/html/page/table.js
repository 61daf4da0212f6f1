// The sortable table of functions.
import {changeColor, isDark, kindColor, makeSwatch} from "./colors.js";
import {placeOf} from "./describe.js";
import {byId, make, makeButton, refill} from "./dom.js";
import {formatChange, formatCount, formatDifference, formatShare, formatWeight} from "./format.js";
import {SIGNIFICANT} from "./profile.js";
import {remembered} from "./view.js";

/**
 * @typedef {import("./view.js").View} View
 * @typedef {import("./state.js").Navigate} Navigate
 *
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(func: number) => number | string} value Numbers sort downwards, and text upwards.
 * @property {(func: number) => HTMLElement} cell
 */

const ROWS_AT_A_TIME = 100;

/**
 * A weight and its share, over a bar of that length.
 * @param {View} view
 * @param {number} weight
 * @param {number} whole
 */
export function weightCell(view, weight, whole) {
    const title = formatCount(weight) + (view.event.isTime ? " ns" : "");
    const cell = make("td", {class: weight ? "weight" : "weight quiet", title},
                      make("span", {}, formatWeight(view.event, weight)), " ",
                      make("span", {class: "share"}, weight ? formatShare(weight, whole) : ""));
    cell.style.setProperty("--share", `${whole && 100 * weight / whole}%`);
    return cell;
}

/**
 * @param {View} view
 * @param {number} func
 * @param {Navigate} navigate
 * @param {string} list Tells apart the lists that the function may be in.
 */
export function nameCell(view, func, navigate, list) {
    const {name, kind, flags} = view.profile.functions;
    const color = view.base
        ? changeColor(view.base.funcSelf[func], view.weights.funcSelf[func],
                      !!(flags[func] & SIGNIFICANT), isDark())
        : kindColor(kind[func], name[func], isDark());
    const title = [name[func], ...placeOf(view, func)].join("\n");
    return make("td", {class: "name"}, makeSwatch(color),
                makeButton(name[func], {class: "link", title, "data-key": list + func},
                           () => navigate({func})));
}

/**
 * @param {View} view
 * @param {string} key
 * @param {string} title
 * @param {Float64Array} weights
 * @param {number} whole
 * @returns {Column}
 */
function weightColumn(view, key, title, weights, whole) {
    return {key, title, value: func => weights[func],
            cell: func => weightCell(view, weights[func], whole)};
}

/**
 * Sorts by the size of the change. What is within noise is not shown as one.
 * @param {View} view
 * @param {import("./weights.js").Weights} base
 * @returns {Column}
 */
function changeColumn({profile, weights, event}, base) {
    /** @param {number} func */
    const growth = func => profile.functions.flags[func] & SIGNIFICANT
        ? weights.funcSelf[func] - base.funcSelf[func] : 0;
    /** @param {number} func */
    const cell = func => !growth(func) ? make("td", {class: "weight quiet"}, "within noise")
        : make("td", {class: growth(func) > 0 ? "weight grew" : "weight shrank"},
               formatDifference(event, growth(func)), " ",
               make("span", {class: "share"},
                    formatChange(base.funcSelf[func], weights.funcSelf[func],
                                 base.funcTotal[func] > 0 && weights.funcTotal[func] > 0)));
    return {key: "change", title: "Change in self", cell,
            value: func => Math.abs(growth(func))};
}

/**
 * All of a process's JIT code is one module, so a script's name says more.
 * @param {View} view
 * @param {number} func
 */
function homeOf({profile: {functions: {module, file}}}, func) {
    return module[func] === "[jit]" && file[func]
        ? file[func].slice(file[func].lastIndexOf("/") + 1) : module[func];
}

/**
 * @param {View} view
 * @param {Navigate} navigate
 * @returns {Column[]}
 */
function columnsOf(view, navigate) {
    const {weights, base, whole} = view, {name} = view.profile.functions;
    const figures = base
        ? [changeColumn(view, base),
           weightColumn(view, "base", "Base self", base.funcSelf, base.total[0]),
           weightColumn(view, "self", "New self", weights.funcSelf, whole)]
        : [weightColumn(view, "self", view.event.isOffCpu ? "Waited" : "Self", weights.funcSelf,
                        whole),
           weightColumn(view, "total", "Total", weights.funcTotal, whole)];
    return [...figures,
            {key: "name", title: "Function", value: func => name[func],
             cell: func => nameCell(view, func, navigate, "row")},
            {key: "module", title: "Module", value: func => homeOf(view, func),
             cell: func => make("td", {class: "module quiet"}, homeOf(view, func))}];
}

/**
 * @param {View} view
 * @param {Column} column
 * @param {boolean} isReversed
 */
function sortedFunctions({profile, weights, base, found}, column, isReversed) {
    const funcs = [...profile.functions.name.keys()].filter(func =>
        (weights.funcTotal[func] || base?.funcTotal[func]) && (!found || found.isMatch[func]));
    return funcs.sort((a, b) => {
        const left = column.value(a), right = column.value(b);
        const order = left === right ? 0 : left < right === (typeof left === "string") ? -1 : 1;
        return (isReversed ? -order : order) || weights.funcSelf[b] - weights.funcSelf[a] ||
            weights.funcTotal[b] - weights.funcTotal[a] || a - b;
    });
}

export class FunctionTable {
    /** @param {Navigate} navigate */
    constructor(navigate) {
        this.navigate = navigate;
        /** @type {View | null} */
        this.view = null;
        this.lastOrder = remembered();
        this.limit = ROWS_AT_A_TIME;
        this.count = 0;
        const pane = byId("functions");
        pane.addEventListener("scroll", () => {
            const isNearEnd = pane.scrollTop + 2 * pane.clientHeight > pane.scrollHeight;
            if (isNearEnd && this.view && this.limit < this.count) {
                this.limit *= 2;
                this.show(this.view);
            }
        });
    }

    /** @param {View} view */
    show(view) {
        const {sort, func: chosen} = view.state, columns = columnsOf(view, this.navigate);
        const sorted = columns.find(column => column.key === sort.replace("-", "")) ?? columns[0];
        const isReversed = sort.startsWith("-");
        const funcs = this.lastOrder([view.weights, view.found, sort], () => {
            this.limit = ROWS_AT_A_TIME;
            byId("functions").scrollTop = 0;
            return sortedFunctions(view, sorted, isReversed);
        });
        this.view = view;
        this.count = funcs.length;
        refill(byId("function-head"), columns.map(column =>
            this.heading(column, column === sorted, isReversed)));
        refill(byId("function-rows"), funcs.slice(0, this.limit).map(func =>
            make("tr", func === chosen ? {class: "chosen"} : {},
                 ...columns.map(column => column.cell(func)))));
    }

    /**
     * @param {Column} column
     * @param {boolean} isSorted
     * @param {boolean} isReversed
     */
    heading({key, title}, isSorted, isReversed) {
        const isText = key === "name" || key === "module";
        const sort = isSorted && !isReversed ? `-${key}` : key;
        const heading = make("th", {class: isText ? key : `weight ${key}`, scope: "col"},
                             makeButton(title, {class: "link", "data-key": `sort-${key}`},
                                        () => this.navigate({sort})));
        if (isSorted)
            heading.setAttribute("aria-sort", isText === isReversed ? "descending" : "ascending");
        return heading;
    }
}
