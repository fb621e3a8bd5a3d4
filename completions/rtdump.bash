# shellcheck shell=bash

_rtdump() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    local shared='--log --search --no-files --layout --quick --deep --threads --symbol-server --debuginfod --cache --help'
    if [[ $previous == --format && ${COMP_WORDS[1]} == triage ]]; then
        words='table details json markdown html'
    elif [[ $previous == --format ]]; then
        words='elf macho'
    elif [[ $previous == --export ]]; then
        words='gcdump heapsnapshot folded'
    elif [[ $word == -* ]]; then
        case ${COMP_WORDS[1]} in
        tui) words=$shared ;;
        sos) words="$shared --json -c --command" ;;
        memory) words="$shared --json --html --export -o --output --memory-limit" ;;
        diff) words="$shared --json --memory-limit" ;;
        triage)
            words="$shared --json --markdown --html --format --merge --known --results --jobs --timeout"
            words+=' --details --shard --memory-limit --unpack-limit'
            ;;
        collect) words='-o --output --format --help' ;;
        run) words='-o --output --format --timeout --children --help' ;;
        layout) words='--help' ;;
        *) words="$shared --json --all --version" ;;
        esac
    elif ((COMP_CWORD == 1)); then
        words='tui sos memory diff triage collect run layout'
    fi
    # With no word that fits, bash completes a file's name.
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
    fi
}

complete -o default -F _rtdump rtdump
