// With a second argument, parse does three times the work.
const STEPS = Number(process.argv[2]);
const PARSE_ROUNDS = process.argv[3] ? 3 : 1;

function parse(state) {
    for (let i = 0; i < PARSE_ROUNDS * STEPS; i++) {
        state = (Math.imul(state, 31) + (state >> 7)) | 0;
    }
    return state;
}

function render(state) {
    for (let i = 0; i < 2 * STEPS; i++) {
        state = (Math.imul(state, 33) + (state >> 5)) | 0;
    }
    return state;
}

let result = 1;
for (let round = 0; round < 20; round++) {
    result = render(parse(result));
}
console.log(result);
