# What the scripts that install and start engines share.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/scd2c
mkdir -p "$cache"

fail() {
	printf '%s\nhint: %s\n' "$1" "$2" >&2
	exit 1
}

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
	local folder=$1
	shift
	[[ -e $folder/.complete ]] && return
	command -v micromamba >/dev/null ||
		fail "micromamba is needed to install $*, and is not on PATH" \
			"install it as https://mamba.readthedocs.io describes, then run this again"
	echo "installing $* in $folder" >&2
	rm -rf "$folder"
	micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
	touch "$folder/.complete"
}

trino_version=434
trino_home=$cache/trino-$trino_version

install_trino() {
	(
		flock 9
		from_conda_forge "$trino_home" "trino-server=$trino_version"
	) 9>"$cache/lock"
}

# scratch_folder NAME makes a folder for a server's data, in memory if 4 GB are free there.
scratch_folder() {
	local parent=/tmp free
	free=$(df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 { print $4 }') || true
	((${free:-0} < 4 << 20)) || parent=/dev/shm
	mktemp -d "${TMPDIR:-$parent}/scd2c-$1.XXXXXX"
}

# free_port prints an unused port below the range that outgoing connections take.
free_port() {
	local port
	while port=$((20000 + RANDOM % 12000)); grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6; do :; done
	echo "$port"
}
