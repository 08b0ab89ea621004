# shellcheck shell=bash
# Completion for rocectl, rocetop and roced. Commands, options and choices come from each program's own --help.

# Usage: _rocetop_commands HELP
_rocetop_commands() {
    sed -n '/^Subcommands:/,/^$/s/^  \([a-z-]\+\) .*/\1/p' <<<"$1"
}

# Usage: _rocetop_values PROGRAM PLACEHOLDER
_rocetop_values() {
    case $2 in
    *'|'*) tr '|' '\n' <<<"$2" ;;
    IFACE) command ls /sys/class/net ;;
    KEY) "$1" config show --format csv | sed '1d; s/,.*//' ;;
    COLUMN) "$1" cache --list-columns | sed -n 's/^  \([a-z0-9_.]\+\).*/\1/p' ;;
    esac 2>/dev/null
}

_rocetop() {
    local program=$1 current=$2 previous=$3 word own all words value path=()

    own=$("$program" --help 2>/dev/null) || return
    all=$own
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if _rocetop_commands "$own" | grep -qxF -e "$word"; then
            path+=("$word")
            own=$("$program" "${path[@]}" --help)
            all=$own$'\n'$all
        fi
    done

    value=$(awk -v option="$previous" '/^  -/ && index("," $1 ",", "," option ",") {
        if (substr($0, length($1) + 4, 1) ~ /[^ ]/) print $2; exit }' <<<"$all")
    if [[ $value == FILE || $value == DIR ]]; then
        compopt -o default 2>/dev/null
        return
    elif [[ $value ]]; then
        words=$(_rocetop_values "$program" "$value")
    elif [[ $current == -* ]]; then
        words=$(sed -n 's/^  \(-[a-z],\)\?\(--[a-z-]\+\).*/\2/p' <<<"$all" | sort -u)
    elif [[ $own == *Usage:*IFACE...* ]]; then
        words=$(_rocetop_values "$program" IFACE)
    elif [[ ${path[*]} == "config $previous" && $previous == *set ]]; then
        words=$(_rocetop_values "$program" KEY)
    else
        words=$(_rocetop_commands "$own")
    fi

    # Not compgen -W, which would expand what an interface is named.
    COMPREPLY=()
    while IFS= read -r word; do
        [[ $word && $word == "$current"* ]] && COMPREPLY+=("$(printf %q "$word")")
    done <<<"$words"
    return 0
}

complete -F _rocetop rocectl rocetop roced
