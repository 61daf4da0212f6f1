// The flame graph, with its root on top. The canvas is only as large as the window onto the graph,
// so a graph of any depth scrolls.
import {changeColor, isDark, kindColor, themeColor} from "./colors.js";
import {boxFigures, boxKind, boxName, boxTooltip, chainTooltip} from "./describe.js";
import {byId, hideTooltip, prepareCanvas, showTooltip} from "./dom.js";
import {formatShare, formatWeight} from "./format.js";
import {canFold, layOut} from "./layout.js";
import {remembered} from "./view.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {import("./view.js").View} View
 * @typedef {import("./layout.js").Tile} Tile
 */

const ROW_HEIGHT = 18;
const NARROWEST_LABEL = 26;
const ANCESTORS_IN_SIGHT = 3;

/**
 * Shortens a name until it fits. What ends a qualified name says most, so its start goes first.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function fitLabel(context, name, room) {
    /** @param {string} text */
    const widthOf = text => context.measureText(text).width;
    let text = name.slice(0, 1000);
    if (widthOf(text) <= room)
        return text;
    const scope = text.replaceAll("(anonymous namespace)", words => "_".repeat(words.length))
        .split(/[(< ]/)[0].lastIndexOf("::");
    if (scope > 0 && widthOf(text = `…${text.slice(scope + 2)}`) <= room)
        return text;
    let length = Math.ceil(text.length * room / widthOf(text));
    while (length > 1 && widthOf(`${text.slice(0, length)}…`) > room)
        length--;
    return length > 2 ? `${text.slice(0, length)}…` : "";
}

export class FlameGraph {
    /** @param {import("./state.js").Navigate} navigate */
    constructor(navigate) {
        this.navigate = navigate;
        this.scroller = byId("flame");
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
        /** @type {View | null} */
        this.view = null;
        /** @type {Tile[][]} */
        this.rows = [];
        this.width = 0;
        this.lastLayout = remembered();
        /** @type {Tile | undefined} Where the keyboard is. */
        this.cursor = undefined;

        this.scroller.addEventListener("scroll", () => this.draw());
        this.scroller.addEventListener("keydown", event => this.onKey(event));
        this.scroller.addEventListener("focus", () => this.draw());
        this.scroller.addEventListener("blur", () => this.draw());
        this.canvas.addEventListener("mousemove", event => this.onHover(event));
        this.canvas.addEventListener("mouseleave", hideTooltip);
        this.canvas.addEventListener("click", event => this.choose(this.tileAt(event)));
        new ResizeObserver(() => this.view && this.show(this.view)).observe(this.scroller);
    }

    /** @param {View} view */
    show(view) {
        const hasMoved = view.zoomed !== this.view?.zoomed;
        const width = this.scroller.clientWidth;
        const {side, func, unfolded} = view.state, folds = canFold(view) && !unfolded;
        this.lastLayout([view.zoomed, width, side, folds, folds && func], () => {
            this.width = width;
            this.rows = layOut(view, width, folds);
            const row = this.rows[view.zoomed.depth] ?? [];
            this.cursor = row.find(tile => tile.side === this.cursor?.side) ?? row[0];
            byId("flame-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
        });
        if (hasMoved) {
            this.scroller.scrollTop = (view.zoomed.depth - ANCESTORS_IN_SIGHT) * ROW_HEIGHT;
            hideTooltip();
        }
        this.view = view;
        this.draw();
    }

    draw() {
        const {view} = this, {scrollTop, clientHeight} = this.scroller;
        if (!view)
            return;
        const context = prepareCanvas(this.canvas, this.width, clientHeight);
        const theme = {dark: isDark(), text: themeColor("text"), faded: themeColor("faded"),
                       match: themeColor("match"), crowd: themeColor("crowd")};
        const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT), 0);
        for (const row of this.rows.slice(first, first + clientHeight / ROW_HEIGHT + 2)) {
            for (const tile of row)
                this.drawTile(view, context, theme, tile, tile.row * ROW_HEIGHT - scrollTop);
        }
        // However far a comparison is scrolled, its top row says which side is which.
        if (view.base && scrollTop > 0) {
            context.clearRect(0, 0, this.width, ROW_HEIGHT);
            for (const tile of this.rows[0])
                this.drawTile(view, context, theme, tile, 0);
        }
        if (!this.cursor) {
            context.fillStyle = theme.text;
            context.fillText("Nothing is in this selection.", 8, 20);
        } else if (this.scroller.matches(":focus-visible")) {
            context.strokeStyle = themeColor("accent");
            context.lineWidth = 2;
            const {x, width, row} = this.cursor;
            context.strokeRect(x + 1, row * ROW_HEIGHT - scrollTop + 1,
                               Math.max(width - 3, 1), ROW_HEIGHT - 3);
        }
    }

    /**
     * @param {View} view
     * @param {CanvasRenderingContext2D} context
     * @param {{dark: boolean, text: string, faded: string, match: string, crowd: string}} theme
     * @param {Tile} tile
     * @param {number} y
     */
    drawTile(view, context, theme, tile, y) {
        const {box, x, width} = tile, {found} = view;
        const isMatch = found && (tile.crowd ?? [box]).some(each => found.isMatch[each.func]);
        context.globalAlpha = box.depth < view.zoomed.depth ? 0.55 : 1;
        if (found)
            context.fillStyle = isMatch ? theme.match : theme.faded;
        else if (tile.crowd)
            context.fillStyle = theme.crowd;
        else if (view.base)
            context.fillStyle = changeColor(box.base, box.weight, box.isSignificant, theme.dark);
        else if (box.func < 0 || tile.chain)
            context.fillStyle = theme.faded;
        else
            context.fillStyle = kindColor(boxKind(view, box), boxName(view, box), theme.dark);
        const drawn = width > 3 ? width - 1 : isMatch ? Math.max(width, 1) : width;
        context.fillRect(x, y, drawn, ROW_HEIGHT - 1);
        context.globalAlpha = 1;
        context.fillStyle = context.strokeStyle = theme.text;
        if (box.func >= 0 && box.func === view.state.func && !tile.crowd && width > 3)
            context.strokeRect(x + 0.5, y + 0.5, drawn - 1, ROW_HEIGHT - 2);
        if (width >= NARROWEST_LABEL)
            this.drawLabel(view, context, tile, y + ROW_HEIGHT / 2);
    }

    /**
     * @param {View} view
     * @param {CanvasRenderingContext2D} context
     * @param {Tile} tile
     * @param {number} y
     */
    drawLabel(view, context, {box, side, x, width, crowd, chain}, y) {
        let name = crowd ? `${crowd.length} narrow boxes` : boxName(view, box);
        if (chain) {
            const last = boxName(view, chain[chain.length - 1]);
            name = `▸ ${chain.length} frames folded, from ${name} to ${last}`;
        }
        if (view.base && (box.depth === 0 || box === view.zoomed))
            name = (side === "base" ? "BASE" : "NEW") + (box.func < 0 ? "" : `: ${name}`);
        const label = fitLabel(context, name, width - 8);
        context.fillText(label, x + 4, y);
        if (crowd || width < 140)
            return;
        const figure = formatWeight(view.event, box[side]) +
            (view.base ? "" : ` · ${formatShare(box.weight, view.whole)}`);
        const start = width - 6 - context.measureText(figure).width;
        if (context.measureText(label).width + 20 < start) {
            context.globalAlpha = 0.72;
            context.fillText(figure, x + start, y);
        }
    }

    /** @param {MouseEvent} event */
    tileAt(event) {
        const isPinned = this.view?.base && event.offsetY < ROW_HEIGHT;
        const y = isPinned ? 0 : event.offsetY + this.scroller.scrollTop;
        const row = this.rows[Math.floor(y / ROW_HEIGHT)];
        return row?.find(tile => event.offsetX >= tile.x && event.offsetX < tile.x + tile.width);
    }

    /** @param {MouseEvent} event */
    onHover(event) {
        const tile = this.tileAt(event);
        this.canvas.style.cursor = tile ? "pointer" : "";
        if (!tile || !this.view) {
            hideTooltip();
            return;
        }
        if (tile.chain) {
            showTooltip(event, chainTooltip(this.view, tile.chain));
            return;
        }
        const others = tile.crowd && tile.crowd.length > 1
            ? [`The widest of ${tile.crowd.length} narrow boxes. Search finds the others.`] : [];
        showTooltip(event, [...boxTooltip(this.view, tile.box), ...others]);
    }

    /** @param {Tile | undefined} tile */
    choose(tile) {
        if (tile?.chain)
            this.navigate({unfolded: 1});
        else
            this.zoomTo(tile?.box);
    }

    /** @param {Box | null | undefined} box */
    zoomTo(box) {
        if (box)
            this.navigate({zoom: box.depth && box.landmark, depth: box.depth, func: box.func});
    }

    /**
     * @param {Tile} from
     * @param {string} key
     */
    neighbor(from, key) {
        const row = this.rows[from.row];
        /** @type {Record<string, () => Tile | undefined>} */
        const moves = {
            ArrowLeft: () => row[row.indexOf(from) - 1],
            ArrowRight: () => row[row.indexOf(from) + 1],
            ArrowUp: () => from.above,
            ArrowDown: () => this.rows[from.row + 1]?.find(tile => tile.above === from),
            Home: () => this.rows[0][0],
            End: () => this.rows[this.rows.length - 1][0],
        };
        return key in moves ? moves[key]() ?? from : null;
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const {view, cursor} = this;
        if (!view || !cursor || event.altKey || event.ctrlKey || event.metaKey)
            return;
        const next = this.neighbor(cursor, event.key);
        if (next)
            this.moveCursor(view, next);
        else if (event.key === "Enter")
            this.choose(cursor);
        else if (event.key === "Backspace")
            this.zoomTo(view.zoomed.parent);
        else
            return;
        event.preventDefault();
    }

    /**
     * @param {View} view
     * @param {Tile} tile
     */
    moveCursor(view, tile) {
        const {scroller} = this, y = tile.row * ROW_HEIGHT;
        this.cursor = tile;
        scroller.scrollTop = Math.min(Math.max(scroller.scrollTop,
                                               y + ROW_HEIGHT - scroller.clientHeight),
                                      y - ROW_HEIGHT);
        byId("status").textContent =
            `${boxName(view, tile.box)}: ${boxFigures(view, tile.box).join(". ")}`;
        this.draw();
    }
}
