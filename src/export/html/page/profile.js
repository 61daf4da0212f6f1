// Unpacks the profile that the page carries. ../payload.h describes the encoding.

/**
 * @typedef {object} EventInfo
 * @property {string} name
 * @property {boolean} isTime Its weights are nanoseconds, not counts.
 * @property {number} scale What the weights of its cells are multiplied by.
 * @property {boolean} isOffCpu
 * @property {boolean} isTimed Whether its cells' buckets mean anything.
 *
 * @typedef {object} Series One event of a thread under one name, or a side of a comparison.
 * @property {number} event
 * @property {boolean} isStitched
 * @property {boolean} isBase
 * @property {string} name
 * @property {string} processName
 * @property {string} run Empty unless runs were merged.
 * @property {number} tid
 * @property {number} pid
 * @property {number} thread Unlike an id, this and the next are never reused.
 * @property {number} process
 *
 * @typedef {object} Description
 * @property {string} title
 * @property {string} subtitle
 * @property {{name: string, value: string, isKey: boolean}[]} facts
 * @property {{event: number, text: string, isPoor: boolean}[]} quality
 * @property {{code: string, message: string}[]} warnings
 * @property {string} verdict Empty unless this is a comparison.
 * @property {string} gate
 * @property {EventInfo[]} events
 * @property {number} mainEvent
 * @property {Series[]} series
 * @property {number} duration
 * @property {number} bucketWidth
 * @property {number} bucketCount
 * @property {string[]} strings
 * @property {{waker: string, woken: string, func: number, count: number, weight: number}[]} wakes
 *
 * @typedef {ReturnType<typeof decodeProfile>} Profile
 */

export const KINDS = ["user", "kernel", "jit", "python", "marker", "waiting", "inline"];
export const INLINE_KIND = KINDS.indexOf("inline");

/** Flags of a function or a node. */
export const SIGNIFICANT = 1;
export const INLINED = 2;

class ByteReader {
    /** @param {Uint8Array} bytes */
    constructor(bytes) {
        this.bytes = bytes;
        this.at = 0;
    }

    varint() {
        for (let value = 0, factor = 1; ; factor *= 128) {
            const byte = this.bytes[this.at++];
            value += (byte & 127) * factor;
            if (!(byte & 128))
                return value;
        }
    }

    text() {
        const size = this.varint();
        this.at += size;
        return new TextDecoder().decode(this.bytes.subarray(this.at - size, this.at));
    }

    /**
     * @template {Int32Array | Float64Array} T
     * @param {T} column
     */
    fill(column) {
        for (let i = 0; i < column.length; i++)
            column[i] = this.varint();
        return column;
    }

    /** @param {number} count */
    indexes(count) {
        return this.fill(new Int32Array(count));
    }

    /** @param {number} count */
    weights(count) {
        return this.fill(new Float64Array(count));
    }
}

/**
 * @param {ByteReader} reader
 * @param {string[]} strings
 */
function readFunctions(reader, strings) {
    const count = reader.varint();
    const texts = () => Array.from(reader.indexes(count), index => strings[index]);
    return {count, name: texts(), module: texts(), file: texts(), kind: reader.indexes(count),
            flags: reader.indexes(count)};
}

/**
 * Nodes are in depth-first order from the root, node 0, so a subtree is the nodes up to `end`.
 * @param {ByteReader} reader
 */
function readNodes(reader) {
    const count = reader.varint();
    const rises = reader.indexes(count), parent = new Int32Array(count).fill(-1);
    const end = new Int32Array(count).fill(count);
    for (let node = 1; node < count; node++) {
        let above = node - 1;
        for (let left = rises[node]; left; left--, above = parent[above])
            end[above] = node;
        parent[node] = above;
    }
    return {count, parent, end, func: reader.indexes(count), flags: reader.indexes(count),
            chargedPlusOne: reader.indexes(count)};
}

/**
 * A cell is the weight of one series at one node within one bucket of time.
 * @param {ByteReader} reader
 */
function readCells(reader) {
    const count = reader.varint();
    const series = reader.indexes(count), bucket = reader.indexes(count);
    const node = reader.indexes(count);
    for (let i = 1; i < count; i++) {
        if (!series[i] && !bucket[i])
            node[i] += node[i - 1];
        if (!series[i])
            bucket[i] += bucket[i - 1];
        series[i] += series[i - 1];
    }
    return {count, series, bucket, node, samples: reader.weights(count),
            weight: reader.weights(count)};
}

/** @param {ByteReader} reader */
function readLines(reader) {
    const count = reader.varint();
    return {count, event: reader.indexes(count), func: reader.indexes(count),
            file: reader.indexes(count), line: reader.indexes(count),
            self: reader.weights(count), total: reader.weights(count),
            source: reader.indexes(count)};
}

/** @param {Uint8Array} bytes */
export function decodeProfile(bytes) {
    const reader = new ByteReader(bytes);
    const about = /** @type {Description} */ (JSON.parse(reader.text()));
    return {about, series: about.series, isComparison: about.verdict !== "",
            functions: readFunctions(reader, about.strings), nodes: readNodes(reader),
            cells: readCells(reader), lines: readLines(reader)};
}

/** @param {string} base64 */
export async function loadProfile(base64) {
    const text = atob(base64), packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++)
        packed[i] = text.charCodeAt(i);
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
    return decodeProfile(new Uint8Array(await new Response(stream).arrayBuffer()));
}
