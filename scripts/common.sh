# What the scripts that install and start engines share.
# shellcheck shell=bash

cache=${XDG_CACHE_HOME:-$HOME/.cache}/scd2c
mkdir -p "$cache"

fail() {
	printf '%s\nhint: %s\n' "$1" "$2" >&2
	exit 1
}

# need PROGRAM HINT
need() {
	command -v "$1" >/dev/null || fail "$1 is needed, and is not on PATH" "$2"
}

need_go() { need go "install it from https://go.dev/dl, then run this again"; }

# Without a C compiler Go would turn cgo off by itself, and so leave DuckDB out.
need_compilers() {
	local variable compiler
	need_go
	for variable in CC CXX; do
		read -r compiler _ < <(go env $variable)
		need "$compiler" "DuckDB takes a C and a C++ compiler: install them (on Debian, build-essential), or set $variable"
	done
}

need_micromamba() { need micromamba "install it as https://mamba.readthedocs.io describes, then run this again"; }

# need_test_tools comes first, so that no lack shows only after minutes of work.
need_test_tools() {
	need_compilers
	need flock "the tests run on Linux: install util-linux"
	[[ -n $(compgen -G "$cache/mysql-*/.complete") ]] || need_micromamba
}

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
	local folder=$1
	shift
	[[ -e $folder/.complete ]] && return
	need_micromamba
	echo "installing $* in $folder" >&2
	rm -rf "$folder"
	micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 &&
		touch "$folder/.complete"
}

# from_debian PACKAGE...
from_debian() {
	local as_root=()
	command -v apt-get >/dev/null ||
		fail "there is no apt-get to install $* with" "install them in your system's way, and put their programs on PATH"
	if ((EUID != 0)); then
		command -v sudo >/dev/null || fail "installing $* takes root or sudo" "as root, run: apt-get install $*"
		as_root=(sudo)
	fi
	echo "installing $*" >&2
	"${as_root[@]}" apt-get update -qq >&2
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >&2
}

trino_version=434
trino_home=$cache/trino-$trino_version

install_trino() {
	(
		flock 9
		from_conda_forge "$trino_home" "trino-server=$trino_version"
	) 9>"$cache/lock"
}

# from_maven_central FOLDER GROUP:ARTIFACT:VERSION... fills a folder with those jars, and all that they need to run.
from_maven_central() {
	local folder=$1 library group artifact version
	shift
	# The machine's own Maven and Java are set up for its mirrors and certificates, and conda-forge's are not.
	hash mvn java 2>/dev/null || from_debian maven default-jre-headless
	[[ $(java --version 2>/dev/null) =~ \ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 17)) ||
		fail "Kafka and Spark need Java 17 or later, and $(command -v java) is not that" \
			"install a newer one (on Debian, default-jre-headless), and put it first on PATH"
	[[ -e $folder/.complete ]] && return
	echo "installing $* in $folder" >&2
	rm -rf "$folder"
	mkdir -p "$folder"
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>scd2c</groupId><artifactId>jars</artifactId><version>0</version><dependencies>'
		for library in "$@"; do
			IFS=: read -r group artifact version <<<"$library"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
			echo "<version>$version</version></dependency>"
		done
		echo '</dependencies></project>'
	} >"$folder/pom.xml"
	mvn --quiet --batch-mode --strict-checksums --file "$folder/pom.xml" -Dmaven.repo.local="$cache/maven" \
		dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$folder" >&2
	touch "$folder/.complete"
}

kafka_version=4.4.0
debezium_version=3.7.1.Final
kafka_home=$cache/kafka-$kafka_version
debezium_home=$cache/debezium-$debezium_version

install_kafka() {
	(
		flock 9
		from_maven_central "$kafka_home" org.apache.kafka:{kafka_2.13,connect-runtime,connect-json}:"$kafka_version" \
			org.slf4j:slf4j-simple:1.7.36
		from_maven_central "$debezium_home/connectors" io.debezium:debezium-connector-{postgres,mysql}:"$debezium_version"
	) 9>"$cache/lock"
}

# The oldest and the newest Python that the package claims. The oldest also gets the oldest pyarrow that it claims.
oldest_python=3.10
newest_python=3.15
oldest_libraries=(pyarrow==21.0.0 pandas==2.3.3 polars==2.0.0 duckdb==1.5.6 pyarrow-stubs==20.0.0.20260819)
newest_libraries=(pyarrow==27.0.0 pandas==3.1.2 polars==2.2.0 duckdb==2.0.1)

# python_with VERSION REQUIREMENT... prints the path of a Python that has those, and what builds and tests the package.
python_with() {
	local version=$1 requirements=(hatchling==1.33.0 pytest==9.2.0 "${@:2}") folder
	folder=$cache/python-$version-$(cksum <<<"${requirements[*]}" | cut -d' ' -f1)
	(
		flock 9
		from_conda_forge "$folder" "python=$version" pip || exit
		[[ -e $folder/.filled ]] && exit
		echo "installing ${requirements[*]} in $folder" >&2
		"$folder/bin/python" -m pip install --quiet --root-user-action=ignore --only-binary :all: "${requirements[@]}" >&2 &&
			touch "$folder/.filled"
	) 9>"$cache/python-lock" && echo "$folder/bin/python"
}

install_oldest_python() { python_with "$oldest_python" "${oldest_libraries[@]}"; }
install_newest_python() { python_with "$newest_python" "${newest_libraries[@]}"; }

spark_version=4.2.0
delta_version=4.4.1
spark_home=$cache/spark-$spark_version-delta-$delta_version/pyspark

# Spark's makers publish all of it to PyPI. Of what Delta needs, it has all but Delta's own jars.
install_spark() {
	local python jars=$cache/delta-$delta_version
	python=$(install_oldest_python)
	(
		flock 9
		from_maven_central "$jars" "io.delta:delta-spark_${spark_version%.*}_2.13:$delta_version"
		[[ -e $spark_home/.complete ]] && exit
		echo "installing pyspark $spark_version in $spark_home" >&2
		"$python" -m pip install --quiet --root-user-action=ignore --no-cache-dir --no-compile --no-deps --upgrade \
			--target "${spark_home%/*}" "pyspark==$spark_version" >&2
		cp "$jars"/{delta,unitycatalog}-*.jar "$spark_home/jars/"
		touch "$spark_home/.complete"
	) 9>"$cache/spark-lock"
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
