package record

// Lookup finds something for each cell by its name. It remembers that by position,
// since most records have the same names as the one before.
type Lookup[T any] struct {
	Find func(name string) T

	names []string
	found []T
}

// Of returns what Find gives for each of the cells. That is valid until the next call.
func (l *Lookup[T]) Of(cells []Cell) []T {
	for i := range cells {
		if name := cells[i].Name; i == len(l.names) {
			l.names, l.found = append(l.names, name), append(l.found, l.Find(name))
		} else if l.names[i] != name {
			l.names[i], l.found[i] = name, l.Find(name)
		}
	}
	return l.found[:len(cells)]
}
