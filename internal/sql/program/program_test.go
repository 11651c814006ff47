package program

import "testing"

func TestBatchesAreSortedAndJoined(t *testing.T) {
	if set, err := ParseBatches("9, 5-7,2,8,6"); err != nil || set.String() != "2,5-9" || set.Has(4) || !set.Has(8) {
		t.Errorf("got %v, %v", set, err)
	}
	for _, text := range []string{"", "0", "7-5", "x"} {
		if _, err := ParseBatches(text); err == nil {
			t.Errorf("%q was taken for batches", text)
		}
	}
}

func TestAnArrivalKeepsItsPartAndLine(t *testing.T) {
	if part, line := LocationOf(Arrival(MaxParts-1, 12345, MaxRowsInLine-1)); part != MaxParts-1 || line != 12345 {
		t.Errorf("got part %d, line %d", part, line)
	}
}
