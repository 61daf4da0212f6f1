// Adds up the cells that the reader has selected, by node and by function.

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./state.js").State} State
 * @typedef {ReturnType<typeof weigh>} Weights
 */

/**
 * @param {Profile} profile
 * @param {string} choice
 * @returns {(series: import("./profile.js").Series) => boolean}
 */
function threadTest(profile, choice) {
    const index = Number(choice.slice(1));
    switch (choice[0]) {
    case "p":
        return series => series.process === index;
    case "t":
        return series => series.thread === index;
    case "n":
        return series => series.name === profile.series[index]?.name;
    default:
        return () => true;
    }
}

/**
 * Gives each series the factor of its cells' weights, which is 0 unless it is selected.
 * @param {Profile} profile
 * @param {Pick<State, "event" | "threads" | "stacks">} state
 * @param {boolean} isBase
 */
export function seriesFactors(profile, state, isBase) {
    const isChosen = threadTest(profile, state.threads);
    const unwanted = {recorded: true, stitched: false}[state.stacks];
    return Float64Array.from(profile.series, series =>
        series.event === state.event && series.isBase === isBase &&
        series.isStitched !== unwanted && isChosen(series)
            ? profile.about.events[series.event].scale : 0);
}

/**
 * @param {Profile} profile
 * @param {Float64Array} self
 */
function withDescendants({nodes}, self) {
    const total = self.slice();
    for (let node = nodes.count - 1; node > 0; node--)
        total[nodes.parent[node]] += total[node];
    return total;
}

/**
 * A recursive function counts once in a sample's total.
 * @param {Profile} profile
 * @param {Float64Array} self
 * @param {Float64Array} total
 */
function weighFunctions({nodes, functions}, self, total) {
    const funcSelf = new Float64Array(functions.count), funcTotal = funcSelf.slice();
    const countedUntil = new Int32Array(functions.count);
    for (let node = 1; node < nodes.count; node++) {
        const func = nodes.func[node];
        funcSelf[func] += self[node];
        if (node >= countedUntil[func]) {
            funcTotal[func] += total[node];
            countedUntil[func] = nodes.end[node];
        }
    }
    return {funcSelf, funcTotal};
}

/**
 * A wait's leaf is only a marker, so its weight goes to the program's own function that waited.
 * @param {Profile} profile
 * @param {Float64Array} self
 */
function chargeWaits({nodes, functions}, self) {
    const charged = new Float64Array(functions.count);
    nodes.chargedPlusOne.forEach((func, node) => {
        if (func)
            charged[func - 1] += self[node];
    });
    return charged;
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @param {boolean} isBase
 */
export function weigh(profile, state, isBase) {
    const {cells, nodes} = profile, factors = seriesFactors(profile, state, isBase);
    const self = new Float64Array(nodes.count), selfSamples = self.slice();
    const to = state.to || Infinity;
    for (let i = 0; i < cells.count; i++) {
        const factor = factors[cells.series[i]];
        if (factor && cells.bucket[i] >= state.from && cells.bucket[i] < to) {
            self[cells.node[i]] += cells.weight[i] * factor;
            selfSamples[cells.node[i]] += cells.samples[i];
        }
    }
    const total = withDescendants(profile, self);
    const {funcSelf, funcTotal} = weighFunctions(profile, self, total);
    const {isOffCpu} = profile.about.events[state.event];
    return {self, total, selfSamples, samples: withDescendants(profile, selfSamples), funcTotal,
            funcSelf: isOffCpu && !profile.isComparison ? chargeWaits(profile, self) : funcSelf};
}

/**
 * The nodes whose function passes a test, less those below another such node.
 * @param {Profile} profile
 * @param {(func: number) => boolean} isWanted
 */
export function outermostNodes({nodes}, isWanted) {
    const found = [];
    for (let node = 1; node < nodes.count;) {
        const matches = isWanted(nodes.func[node]);
        if (matches)
            found.push(node);
        node = matches ? nodes.end[node] : node + 1;
    }
    return found;
}

/**
 * The weight of the calls between a function and each of its callers or callees, once a sample.
 * @param {Profile} profile
 * @param {Float64Array} total
 * @param {number} func
 * @param {boolean} wantsCallers
 */
export function weighCalls({nodes, functions}, total, func, wantsCallers) {
    const weights = new Float64Array(functions.count);
    const countedUntil = new Int32Array(functions.count);
    for (let node = 1; node < nodes.count; node++) {
        const above = nodes.parent[node];
        const own = wantsCallers ? node : above, other = nodes.func[wantsCallers ? above : node];
        if (above && nodes.func[own] === func && node >= countedUntil[other]) {
            weights[other] += total[node];
            countedUntil[other] = nodes.end[node];
        }
    }
    return weights;
}

/**
 * Marks the functions whose name holds the text; if none does, those that match it as a regular
 * expression. Case matters only if the text has a capital.
 * @param {Profile} profile
 * @param {string} text
 */
export function matchFunctions({functions}, text) {
    const ignoresCase = text === text.toLowerCase();
    const holders = Uint8Array.from(functions.name, name =>
        Number((ignoresCase ? name.toLowerCase() : name).includes(text)));
    // "[blocked]" is a name, not a set of letters.
    if (holders.includes(1) || /^\[[a-z ]*\]$/.test(text))
        return holders;
    try {
        const pattern = new RegExp(text, ignoresCase ? "i" : "");
        return Uint8Array.from(functions.name, name => Number(pattern.test(name)));
    } catch {
        return holders;
    }
}
