// Where the flame graph's boxes go.
import {SIGNIFICANT} from "./profile.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {import("./view.js").View} View
 * @typedef {"weight" | "base"} Side
 *
 * @typedef {object} Tile A box at its place in a row.
 * @property {Box} box
 * @property {Side} side
 * @property {number} row
 * @property {number} x
 * @property {number} width
 * @property {Tile} [above]
 * @property {Box[]} [crowd] Siblings too narrow to tell apart; `box` is the widest.
 * @property {Box[]} [chain] Nested calls that are folded into one tile; `box` is the outermost.
 */

const NARROWEST_TILE = 1;
const GAP_BETWEEN_SIDES = 12;
const SHORTEST_CHAIN = 4;
const CHAIN_SHARE = 0.9;
const NARROWEST_CHAIN = 0.25;
const ROWS_THAT_FIT = 24;

/**
 * The calls from a box on that only pass nearly all of its weight along, as those of a runtime's
 * start-up do. The last one, where the weight divides, is not among them, nor is the chosen
 * function or one whose self weight changed.
 * @param {View} view
 * @param {Box} first
 */
function chainFrom({tree, state, profile}, first) {
    const chain = [];
    for (let box = first; box.func !== state.func;) {
        if (profile.functions.flags[box.func] & SIGNIFICANT)
            break;
        const [next] = tree.childrenOf(box);
        // A chain that ends in a leaf explains that leaf, and hides nothing further down.
        if (!next)
            return undefined;
        if (next.weight < CHAIN_SHARE * first.weight || next.base < CHAIN_SHARE * first.base)
            break;
        chain.push(box);
        box = next;
    }
    return chain.length >= SHORTEST_CHAIN ? chain : undefined;
}

/**
 * Below a folded chain stands everything that any of its functions calls.
 * @param {View} view
 * @param {Tile} tile
 */
function boxesBelow({tree}, {box, chain}) {
    if (!chain)
        return tree.childrenOf(box);
    return chain.flatMap((link, i) => tree.childrenOf(link).filter(child => child !== chain[i + 1]))
        .sort((a, b) => b.weight + b.base - a.weight - a.base);
}

/**
 * Whether chains may be folded. They never are where the chain itself is what the reader seeks:
 * the callers of hot code, the way to a wait, or a match.
 * @param {View} view
 */
export function canFold(view) {
    return !view.state.inverted && !view.event.isOffCpu && !view.found;
}

/**
 * @param {View} view
 * @param {Tile} above
 * @param {Tile[]} tiles Receives the tiles below it.
 * @param {boolean} folds
 */
function placeChildren(view, above, tiles, folds) {
    const {side} = above, scale = above.width / above.box[side], row = above.row + 1;
    const mayFold = folds && above.above?.box === view.zoomed;
    /** @type {Box[]} */
    const crowd = [];
    let x = above.x, crowdWidth = 0;
    for (const box of boxesBelow(view, above)) {
        const width = box[side] * scale;
        if (width >= NARROWEST_TILE) {
            const isTrunk = mayFold && box[side] >= NARROWEST_CHAIN * view.zoomed[side];
            tiles.push({box, side, row, x, width, above,
                        chain: isTrunk ? chainFrom(view, box) : undefined});
            x += width;
        } else if (width > 0) {
            crowd.push(box);
            crowdWidth += width;
        }
    }
    if (crowd.length)
        tiles.push({box: crowd[0], side, row, x, width: crowdWidth, above, crowd});
}

/**
 * The two sides of a comparison stand next to each other, on one scale.
 * @param {View} view
 * @param {number} width
 */
function placeSides({zoomed: box, base, state}, width) {
    /** @type {Side[]} */
    const wanted = !base || state.side === "new" ? ["weight"]
        : state.side === "base" ? ["base"] : ["base", "weight"];
    const sides = wanted.filter(side => box[side] > 0);
    const room = width - GAP_BETWEEN_SIDES * (sides.length - 1);
    const scale = room / sides.reduce((sum, side) => sum + box[side], 0);
    return sides.map((side, i) =>
        ({side, x: i ? width - box[side] * scale : 0, width: box[side] * scale}));
}

/**
 * The zoomed box and its ancestors fill the width, each in the row of its depth.
 * @param {View} view
 * @param {number} width
 * @param {boolean} folds
 */
function placeRows(view, width, folds) {
    const sides = placeSides(view, width), path = [view.zoomed];
    for (let box = view.zoomed.parent; box; box = box.parent)
        path.push(box);
    /** @type {Tile[][]} */
    const rows = [];
    path.reverse().forEach((box, row) =>
        rows.push(sides.map((place, i) => ({...place, box, row, above: rows[row - 1]?.[i]}))));
    for (;;) {
        /** @type {Tile[]} */
        const next = [];
        for (const tile of rows[rows.length - 1]) {
            if (!tile.crowd)
                placeChildren(view, tile, next, folds);
        }
        if (!next.length)
            return rows;
        rows.push(next);
    }
}

/**
 * A graph that is too deep to see at once has the chains near its top folded.
 * @param {View} view
 * @param {number} width
 * @param {boolean} mayFold
 */
export function layOut(view, width, mayFold) {
    const rows = placeRows(view, width, false);
    const isDeep = rows.length - view.zoomed.depth > ROWS_THAT_FIT;
    return mayFold && isDeep ? placeRows(view, width, true) : rows;
}
