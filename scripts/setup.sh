# shellcheck shell=bash
# What every shell script here starts by sourcing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/setup/packages.sh
source "$root/scripts/setup/packages.sh"
# shellcheck source=scripts/setup/cmake.sh
source "$root/scripts/setup/cmake.sh"
