// words: iterators and collections that inline deeply. Usage: words [ROUNDS]
use std::collections::{BTreeMap, HashMap};

mod text {
    pub struct Mixer<T>(pub T);

    impl Mixer<u64> {
        #[inline(always)]
        fn stir(&self) -> u64 {
            let mut x = self.0;
            let mut i = 0;
            while i < 100_000 {
                x = (x ^ x >> 7).wrapping_mul(31);
                i += 1;
            }
            x
        }
    }

    #[inline(never)]
    pub fn scramble(x: u64) -> u64 {
        Mixer(x).stir() | 1
    }
}

#[inline(never)]
fn tally(seed: u64) -> u64 {
    let mut words: Vec<String> = (0..1000u64)
        .map(|i| format!("w{}", i.wrapping_mul(seed) % 701))
        .collect();
    words.sort();
    let mut counts = HashMap::new();
    for word in &words {
        *counts.entry(word.to_uppercase()).or_insert(0u64) += 1;
    }
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    ordered.iter().map(|(word, n)| word.len() as u64 * n).sum()
}

fn main() {
    let rounds = std::env::args().nth(1).map_or(400, |n| n.parse().unwrap());
    let mut x = 1;
    for _ in 0..rounds {
        x = text::scramble(x ^ tally(x));
    }
    println!("{}", x);
}
