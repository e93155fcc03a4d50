#!/bin/sh
# Prints an overview of the repository in the given directory, by default this one.
set -eu
cd -- "${1:-.}"

in_git() { git rev-parse --is-inside-work-tree >/dev/null 2>&1; }

if in_git; then
	files=$(git -c core.quotePath=false -c core.fsmonitor=false ls-files --cached --others --exclude-standard)
else
	files=$(find . -type d \( -name .git -o -name node_modules -o -name .venv -o -name __pycache__ -o -name target \) -prune \
		-o -type f -print | sed 's|^\./||' | sort)
fi
if [ -z "$files" ]; then
	echo "$PWD has no files."
	exit
fi

list() { printf '%s\n' "$files"; }
# most N: the N most frequent lines of the input, with their counts.
most() { sort | uniq -c | sort -k1,1nr -k2 | sed -n "1,$1p"; }
# matching PATTERN: up to 25 files whose names match, shallowest first.
matching() { list | grep -iE "(^|/)($1)\$" | awk -F/ '{ print NF, $0 }' | sort -k1,1n -k2 | sed -n '1,25s/^[0-9]* /  /p'; }

echo "$PWD: $(list | wc -l | tr -d ' ') files"

printf '\nDirectories, by number of files\n'
list | awk -F/ '{ print NF == 1 ? "./" : NF == 2 ? $1 "/" : $1 "/" $2 "/" }' | most 40

printf '\nFile types\n'
list | sed -n 's|.*[^/]\(\.[A-Za-z0-9]*\)$|\1|p' | most 12

printf '\nGuides, build files and CI\n'
matching 'readme[^/]*|agents\.md|contributing[^/]*|makefile|justfile|dockerfile|go\.mod|package\.json|pyproject\.toml|cargo\.toml|pom\.xml|build\.gradle[^/]*|cmakelists\.txt|gemfile|[^/]*\.csproj|\.gitlab-ci\.yml|\.github/workflows/[^/]*'

printf '\nLikely entry points\n'
matching '(main|__main__|index|app|cli|server|program)\.(go|py|rs|js|mjs|ts|tsx|c|cc|cpp|java|kt|cs|rb|php|swift)'

if in_git; then
	printf '\nChanged most in the last 200 commits\n'
	git -c core.quotePath=false log -200 --no-show-signature --name-only --relative --format= -- . 2>/dev/null | sed '/^$/d' | most 15
fi
