// Starts the page, and connects its controls to the state.
import {isDark} from "./colors.js";
import {fieldById, showControls, showHeader} from "./controls.js";
import {showDetails} from "./details.js";
import {byId} from "./dom.js";
import {FlameGraph} from "./flame.js";
import {loadProfile} from "./profile.js";
import {UNZOOMED, readState, writeState} from "./state.js";
import {Strip} from "./strip.js";
import {FunctionTable} from "./table.js";
import {makeView} from "./view.js";

class Report {
    /** @param {import("./profile.js").Profile} profile */
    constructor(profile) {
        this.profile = profile;
        this.state = readState();
        this.view = makeView(profile, this.state);
        /** @type {import("./state.js").Navigate} */
        this.navigate = (change, replacesEntry = false) => {
            this.state = {...this.state, ...change};
            writeState(this.state, replacesEntry);
            this.show();
        };
        this.parts = [new Strip(this.navigate), new FlameGraph(this.navigate),
                      new FunctionTable(this.navigate)];
        showHeader(profile);
        this.connectControls();
        this.connectWindow();
    }

    show() {
        const chosenBefore = this.view.state.func;
        this.view = makeView(this.profile, this.state);
        showControls(this.view, this.navigate);
        for (const part of this.parts)
            part.show(this.view);
        showDetails(this.view, this.navigate);
        if (this.view.state.func !== chosenBefore)
            byId("side-pane").scrollTop = 0;
    }

    connectControls() {
        for (const id of ["event", "threads", "stacks", "side"]) {
            byId(id).addEventListener("change", () => {
                const {value} = fieldById(id);
                this.navigate({[id]: id === "event" ? Number(value) : value});
            });
        }
        const search = fieldById("search");
        // A search is one step of the history, however many keys it takes.
        search.addEventListener("input", () =>
            this.navigate({search: search.value}, !!this.state.search && !!search.value));
        byId("search").addEventListener("keydown", event => {
            if (event.key === "Enter")
                this.zoomToMatch(event.shiftKey ? -1 : 1);
        });
        byId("top-down").addEventListener("click", () => this.invert(0));
        byId("inverted").addEventListener("click", () => this.invert(1));
        byId("fold").addEventListener("click", () =>
            this.navigate({unfolded: Number(!this.state.unfolded)}));
        byId("theme").addEventListener("click", () => {
            document.documentElement.dataset.theme = isDark() ? "light" : "dark";
            this.show();
        });
    }

    connectWindow() {
        addEventListener("popstate", () => {
            this.state = readState();
            this.show();
        });
        addEventListener("keydown", event => this.onKey(event));
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.show());
    }

    /** @param {number} inverted */
    invert(inverted) {
        if (inverted !== this.state.inverted)
            this.navigate({inverted, ...UNZOOMED});
    }

    /**
     * Steps through the places that match the search, the heaviest first.
     * @param {number} step
     */
    zoomToMatch(step) {
        const {found, weights, base, state} = this.view, {nodes} = this.profile;
        /** @param {number} node */
        const weightOf = node => weights.total[node] + (base?.total[node] ?? 0);
        const places = found?.nodes.filter(weightOf).sort((a, b) => weightOf(b) - weightOf(a));
        if (!places?.length)
            return;
        const current = places.indexOf(state.zoom);
        const zoom = places[current < 0 ? 0 : (current + step + places.length) % places.length];
        let depth = 0;
        for (let node = zoom; node; node = nodes.parent[node])
            depth++;
        this.navigate({zoom, depth, func: nodes.func[zoom], root: -1, inverted: 0});
    }

    /** Undoes one thing, the least lasting first. */
    escape() {
        const {state, zoomed} = this.view;
        if (document.activeElement === byId("search"))
            byId("flame").focus();
        if (state.search)
            this.navigate({search: ""});
        else if (zoomed.depth || state.func >= 0)
            this.navigate({...UNZOOMED, func: -1});
        else if (state.root >= 0)
            this.navigate({root: -1, inverted: 0});
        else
            this.navigate({from: 0, to: 0});
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const isTyping = event.target instanceof HTMLInputElement ||
            event.target instanceof HTMLSelectElement;
        /** @type {Record<string, () => void>} */
        const actions = {
            "/": () => byId("search").focus(),
            f: () => byId("flame").focus(),
            i: () => this.invert(Number(!this.state.inverted)),
            t: () => document.body.classList.toggle("graph-only"),
            Escape: () => this.escape(),
        };
        if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in actions) ||
            isTyping && event.key !== "Escape")
            return;
        event.preventDefault();
        actions[event.key]();
    }
}

/** The bar between the graph and the tables can be dragged, or moved with the arrow keys. */
function connectDivider() {
    const divider = byId("divider"), tables = byId("tables");
    /** @param {number} height */
    const resize = height => tables.style.setProperty("--height", `${Math.max(height, 0)}px`);
    divider.addEventListener("pointerdown", event => divider.setPointerCapture(event.pointerId));
    divider.addEventListener("pointermove", event => {
        if (divider.hasPointerCapture(event.pointerId))
            resize(innerHeight - event.clientY - divider.offsetHeight / 2);
    });
    divider.addEventListener("keydown", event =>
        resize(tables.offsetHeight + ({ArrowUp: 40, ArrowDown: -40}[event.key] ?? 0)));
}

async function start() {
    try {
        const report = new Report(await loadProfile(byId("profile").textContent ?? ""));
        document.body.classList.remove("loading");
        connectDivider();
        report.show();
        performance.mark("drawn");
    } catch (error) {
        document.body.classList.add("loading");
        byId("notice").textContent = `This report cannot be shown: ${error}. ` +
            "The file may be cut short, or the browser older than 2023.";
    }
}

start();
