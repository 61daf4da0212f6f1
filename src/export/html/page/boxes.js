// The tree that the flame graph draws. A box's children are made when they are first needed, so a
// box that is too narrow to see costs nothing until the reader zooms in on it.
import {INLINED, SIGNIFICANT} from "./profile.js";
import {outermostNodes} from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./weights.js").Weights} Weights
 */

/**
 * One function at the end of one path. It merges call-tree nodes: one in the usual graph, and many
 * in an inverted graph or one that starts at a function.
 */
export class Box {
    /**
     * @param {Box | null} parent
     * @param {number} func -1 for the whole profile.
     */
    constructor(parent, func) {
        this.parent = parent;
        this.func = func;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        /** @type {number[]} */
        this.nodes = [];
        /** @type {number[]} When inverted: for each node, the one that the path began at. */
        this.origins = [];
        /** @type {Box[] | null} */
        this.children = null;
        this.weight = 0;
        this.base = 0;
        this.samples = 0;
        this.isInlined = true;
        this.isSignificant = false;
        /** With its depth, this node identifies the box. */
        this.landmark = 0;
    }
}

export class BoxTree {
    /**
     * @param {Profile} profile
     * @param {Weights} weights
     * @param {Weights | null} base The other side of a comparison.
     * @param {boolean} isInverted
     * @param {number} rootFunc Or -1.
     */
    constructor(profile, weights, base, isInverted, rootFunc) {
        this.profile = profile;
        this.isInverted = isInverted;
        this.startsAtLeaves = isInverted && rootFunc < 0;
        const measure = this.startsAtLeaves ? "self" : "total";
        this.weights = weights[measure];
        this.baseWeights = base?.[measure];
        this.samples = this.startsAtLeaves ? weights.selfSamples : weights.samples;
        this.root = new Box(null, rootFunc);
        if (this.startsAtLeaves) {
            for (let node = 1; node < profile.nodes.count; node++)
                this.add(this.root, node, node);
        } else {
            const starts = rootFunc < 0 ? [0] : outermostNodes(profile, func => func === rootFunc);
            for (const node of starts)
                this.add(this.root, node, node);
        }
    }

    /** @param {number} node */
    hasWeight(node) {
        return this.weights[node] > 0 || !!this.baseWeights?.[node];
    }

    /**
     * @param {Box} box
     * @param {number} node
     * @param {number} origin The node whose weight it brings.
     */
    add(box, node, origin) {
        if (!this.hasWeight(origin))
            return;
        const {flags} = this.profile.nodes;
        box.nodes.push(node);
        if (this.isInverted)
            box.origins.push(origin);
        box.landmark = origin;
        box.weight += this.weights[origin];
        box.base += this.baseWeights?.[origin] ?? 0;
        box.samples += this.samples[origin];
        box.isInlined &&= !!(flags[node] & INLINED);
        box.isSignificant ||= !!(flags[origin] & SIGNIFICANT);
    }

    /**
     * @param {Box} box
     * @param {(node: number, origin: number) => void} visit
     */
    visitNextNodes(box, visit) {
        const {parent, end} = this.profile.nodes;
        box.nodes.forEach((node, i) => {
            if (!this.isInverted) {
                for (let child = node + 1; child < end[node]; child = end[child])
                    visit(child, child);
            } else if (box.func < 0) {
                visit(node, node);
            } else if (parent[node] > 0) {
                visit(parent[node], box.origins[i]);
            }
        });
    }

    /**
     * Gives them heaviest first.
     * @param {Box} box
     */
    childrenOf(box) {
        if (box.children)
            return box.children;
        const {nodes, functions} = this.profile;
        /** @type {Map<number, Box>} */
        const byFunc = new Map();
        this.visitNextNodes(box, (node, origin) => {
            if (!this.hasWeight(origin))
                return;
            const func = nodes.func[node];
            let child = byFunc.get(func);
            if (!child)
                byFunc.set(func, child = new Box(box, func));
            this.add(child, node, origin);
        });
        box.nodes = [];
        box.origins = [];
        box.children = [...byFunc.values()].sort((a, b) =>
            b.weight + b.base - a.weight - a.base || a.func - b.func);
        // Self weights were tested by function, not by path.
        if (this.startsAtLeaves && box.func < 0) {
            for (const child of box.children)
                child.isSignificant = !!(functions.flags[child.func] & SIGNIFICANT);
        } else if (this.isInverted) {
            for (const child of box.children)
                child.isSignificant &&= box.isSignificant;
        }
        return box.children;
    }

    /**
     * Finds a box again, or its nearest ancestor that the selection still has.
     * @param {number} landmark
     * @param {number} depth
     */
    find(landmark, depth) {
        const {parent, func, count} = this.profile.nodes;
        const path = [];
        let node = landmark < count ? landmark : 0;
        if (this.isInverted && !this.startsAtLeaves)
            node = parent[node];
        for (; node > 0 && path.length < depth; node = parent[node])
            path.push(func[node]);
        let box = this.root;
        for (const wanted of this.isInverted ? path : path.reverse()) {
            const child = this.childrenOf(box).find(each => each.func === wanted);
            if (!child)
                break;
            box = child;
        }
        return box;
    }
}
