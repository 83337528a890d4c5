# shellcheck shell=bash disable=SC2034
# Folders and steps that the scripts share. Source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build_folder=$(realpath -m "${LEAKLINE_BUILD:-$root/build}")
environments=${LEAKLINE_ENVS:-${XDG_CACHE_HOME:-$HOME/.cache}/leakline/envs}

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# configure FOLDER [CMAKE_OPTION...]
configure() {
  cmake -S "$root" -B "$1" --log-level=WARNING "${@:2}" >&2
}

# build FOLDER [CMAKE_OPTION...]
build() {
  configure "$@"
  cmake --build "$1" --parallel "$(nproc)" >&2
}
