package store

type Reader struct{ sum int }
type Writer struct{ sum int }

func stir(sum, turn int) int {
	return sum*33 ^ turn
}

//go:noinline
func (r *Reader) Next(turns int) int {
	for turn := 0; turn < turns; turn++ {
		r.sum = stir(r.sum, turn)
	}
	return r.sum
}

//go:noinline
func (w *Writer) Next(turns int) int {
	for turn := 0; turn < turns; turn++ {
		w.sum += turn
	}
	return w.sum
}
