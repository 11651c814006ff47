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

# free_port prints an unused port below the range that outgoing connections take.
free_port() {
	local port
	while port=$((20000 + RANDOM % 12000)); grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6; do :; done
	echo "$port"
}
