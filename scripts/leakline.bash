# shellcheck shell=bash
# Bash completion for leakline. It works without the bash-completion package, and with it also
# completes the arguments of the traced command.

# _leakline_offer COMPGEN_OPTION...
_leakline_offer() {
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

# _leakline_paths -d|-f
_leakline_paths() {
  compopt -o filenames 2>/dev/null
  _leakline_offer "$1"
}

# _leakline_command INDEX: the traced command starts at this word.
_leakline_command() {
  if declare -F _command_offset >/dev/null; then
    _command_offset "$1"
  elif (($1 == COMP_CWORD)); then
    _leakline_offer -c
  else
    _leakline_paths -f
  fi
}

_leakline_kinds() {
  "${COMP_WORDS[0]}" --list-kinds 2>/dev/null
}

# _leakline_value SUBCOMMAND OPTION: fails if the option takes no value.
_leakline_value() {
  case $2 in
    --format)
      if [[ $1 == diff ]]; then
        _leakline_offer -W "text json markdown"
      elif [[ $1 == why ]]; then
        _leakline_offer -W "text json"
      else
        _leakline_offer -W "text json html markdown pprof folded"
      fi
      ;;
    --mode) _leakline_offer -W "auto exact sampled" ;;
    --keepers) _leakline_offer -W "on off" ;;
    --kind) _leakline_offer -W "$(_leakline_kinds)" ;;
    --at) _leakline_offer -W peak ;;
    --fail-on) _leakline_offer -W "growing lost left-behind cycle" ;;
    --limit | --peak-limit)
      compopt -o nospace 2>/dev/null
      _leakline_offer -W "$(_leakline_kinds)" -S =
      [[ $2 == --limit ]] || _leakline_offer -W memory -S =
      ;;
    -o | --output) if [[ $1 == report || $1 == diff ]]; then _leakline_paths -f; else _leakline_paths -d; fi ;;
    --sysroot | --debug-dir | --baseline) _leakline_paths -d ;;
    --suppressions | --junit | --metrics | --summary-file | --own | --not-own) _leakline_paths -f ;;
    --on-leak) _leakline_offer -c ;;
    --only | --listen | --top | --horizon | --since | --min-bytes | --min-count | --interval | --for) ;;
    *) return 1 ;;
  esac
  return 0
}

_leakline() {
  local subcommand=${COMP_WORDS[1]} previous=${COMP_WORDS[COMP_CWORD - 1]} options index
  local symbols="--sysroot --debug-dir --debuginfod --own --not-own"
  local launch="--output --mode --python-objects --ray --keepers"
  local analysis="--top --verbose --suppressions --no-builtin-suppressions --min-bytes --min-count"
  analysis+=" --only --arguments"
  local alerts="--on-leak --metrics --listen --summary-file"
  local gate="--pytest --junit --baseline --limit --peak-limit --fail-on --horizon"
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _leakline_offer -W "run report snapshot check diff top why watch --help --version --library"
    return 0
  fi
  case $subcommand in
    run) options="$launch $alerts $analysis $symbols --" ;;
    report) options="--format --output --at --since --kind $analysis $symbols" ;;
    check) options="$launch $gate $analysis $symbols --" ;;
    diff) options="--format --output $analysis $symbols" ;;
    top) options="--interval --only $symbols" ;;
    why) options="--for --format $analysis $symbols" ;;
    watch) options="--keepers $alerts $analysis $symbols" ;;
    snapshot) options="" ;;
    *) return 0 ;;
  esac

  for ((index = 2; index < COMP_CWORD; index++)); do
    if [[ ${COMP_WORDS[index]} == -- && $options == *" --" ]]; then
      _leakline_command $((index + 1))
      return 0
    fi
  done
  # Bash splits --format=json into three words.
  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
  _leakline_value "$subcommand" "$previous" && return 0
  if [[ ${COMP_WORDS[COMP_CWORD]} == -* || $subcommand == run ]]; then
    _leakline_offer -W "$options --help"
  else
    _leakline_paths -d
  fi
  return 0
}

complete -F _leakline leakline
