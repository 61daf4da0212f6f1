// tsc knows the browser's globals, so it reports undefined names in eslint's place.
const rules = [
    "array-callback-return", "consistent-return", "eqeqeq", "no-cond-assign", "no-dupe-keys",
    "no-duplicate-case", "no-duplicate-imports", "no-eval", "no-fallthrough", "no-implied-eval",
    "no-new-func", "no-self-compare", "no-shadow", "no-unreachable", "no-unused-vars",
    "no-useless-assignment", "no-useless-escape", "no-var", "prefer-const", "use-isnan",
];

export default [{
    files: ["**/*.js"],
    rules: {
        ...Object.fromEntries(rules.map(rule => [rule, "error"])),
        // Text from a recording must never be parsed as markup.
        "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"]
            .map(property => ({property}))],
    },
}];
