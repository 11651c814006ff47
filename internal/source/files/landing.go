package files

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/remote/s3"
)

// UsualMarker is the file that Hadoop and Spark write last.
const UsualMarker = "_SUCCESS"

var endingInName = regexp.MustCompile(`(\.[A-Za-z]+)?$`)

// MarkedPattern gives a pattern for the parts of all snapshots that are laid out as a sample's is, or "" if
// the sample's folder has no UsualMarker. Spelled is the sample's path as the spec is to have it, with slashes.
func MarkedPattern(ctx context.Context, sample, spelled string) (string, error) {
	folder := parentOf(sample)
	if _, marked, err := newListing(s3.New()).markedFolder(ctx, folder, UsualMarker); !marked {
		return "", err
	}
	parts := strings.Split(spelled, "/")
	parts[len(parts)-1] = "*" + endingInName.FindString(path.Base(spelled))
	for i := len(parts) - 2; i >= 0 && parts[i] == filepath.Base(folder) && parentOf(folder) != folder; i, folder = i-1, parentOf(folder) {
		key, _, isPair := strings.Cut(parts[i], "=")
		digit := strings.IndexAny(parts[i], "0123456789")
		switch isYear := len(parts[i]) == 4 && strings.Trim(parts[i], "0123456789") == ""; {
		case isPair:
			parts[i] = key + "=*"
		case folderVersion(folder).Natural == 0 && !isYear:
			return strings.Join(parts, "/"), nil
		case digit >= 0:
			parts[i] = parts[i][:digit] + "[0-9]*"
		}
	}
	return strings.Join(parts, "/"), nil
}
