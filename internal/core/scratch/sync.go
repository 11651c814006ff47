package scratch

import (
	"errors"
	"os"
	"runtime"
)

// SyncFolder makes the renaming of a temporary file into a folder outlast a power cut.
func SyncFolder(dir string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
