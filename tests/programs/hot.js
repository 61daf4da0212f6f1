// hot: drive -> grind, which V8 optimizes.
function grind(x) {
    for (let i = 0; i < 100000; i++)
        x = Math.imul(x ^ (x >>> 7), 31);
    return x;
}

function drive() {
    let x = 1;
    for (let i = 0; i < 2000; i++)
        x = grind(x);
    return x;
}

console.log(drive());
