// stir: main.main -> main.stir (-> main.mix, inlined).
package main

func mix(x uint64) uint64 {
	return (x ^ x>>7) * 31
}

//go:noinline
func stir(x uint64) uint64 {
	for i := 0; i < 100000; i++ {
		x = mix(x)
	}
	return x | 1
}

func main() {
	x := uint64(1)
	for i := 0; i < 1000; i++ {
		x = stir(x)
	}
	println(x)
}
