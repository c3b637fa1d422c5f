# Completions of stet for bash. Where they offer nothing, bash completes file names.

_stet_options_of() {
    local selection='--cwd --agent --older-than --newer-than'
    case $1 in
    '') echo --version ;;
    run) echo --session --continue --cwd --file --allow --deny --effort --json ;;
    export) echo --all --format ;;
    import) echo --yes --json --automatic ;;
    'sessions delete') echo --yes --json ;;
    migrate) echo --keep-size --json ;;
    backup) echo --automatic --json ;;
    check | 'sessions rename' | 'mcp list') echo --json ;;
    recover) echo --from --json ;;
    'sessions list') echo "$selection" --file --archived --all --limit --json ;;
    'sessions show') echo --view --revision --revisions --json ;;
    'sessions diff') echo --turn ;;
    'sessions search') echo "$selection" --match --session --file --after --before --limit --json ;;
    rules) echo --cwd --json ;;
    'mcp serve') echo --all --session ;;
    'sessions redact') echo --dry-run --yes --json ;;
    'sessions prune') echo "$selection" --archived --empty --dry-run --yes --backup --no-backup --space-only --json ;;
    'sessions stats') echo "$selection" --json ;;
    esac
}

# Fails for an option that takes no value.
_stet_values_of() {
    case $1 in
    --provider) echo anthropic openai openai-compatible openrouter gemini deepseek ollama llama.cpp lmstudio vllm groq xai mistral cerebras moonshot zai azure bedrock script ;;
    --mode) echo ask edit sandbox plan auto ;;
    --log) echo off error warn info debug ;;
    --format) echo jsonl markdown html ;;
    --effort) echo default none minimal low medium high xhigh max ;;
    --allow | --deny) ;;
    --view) echo transcript model audit ;;
    --match) echo all best ;;
    --older-than | --newer-than | --after | --before) echo 1d 7d 30d 1y ;;
    --db | --script | --from | --backup | --cwd | --file) ;;
    --base-url | --model | --context-window | --session | --agent | --limit | --revision | --turn) ;;
    *) return 1 ;;
    esac
}

_stet() {
    local current=${COMP_WORDS[COMP_CWORD]} command='' option='' words='' word
    # bash splits --name=value into three words.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == -- ]]; then
            return
        elif [[ $option ]]; then
            [[ $word == = ]] || option=
        elif [[ $word == -* ]]; then
            _stet_values_of "$word" >/dev/null && option=$word
        elif [[ ! $command || $command == sessions || $command == mcp ]]; then
            command=${command:+$command }$word
        fi
    done

    if [[ $option ]]; then
        words=$(_stet_values_of "$option")
        current=${current#=}
    elif [[ $current == -* ]]; then
        words="$(_stet_options_of "$command") --db --provider --base-url --model --context-window --mode
            --script --log --help"
    elif [[ ! $command ]]; then
        words='run setup wrap sessions mcp rules export import backup check migrate recover'
    elif [[ $command == sessions ]]; then
        words='list show diff search rename delete prune redact stats'
    elif [[ $command == rules ]]; then
        words='list remove clear'
    elif [[ $command == mcp ]]; then
        words='serve list login logout'
    fi
    COMPREPLY=()
    for word in $words; do
        [[ $word == "$current"* ]] && COMPREPLY+=("$word")
    done
    return 0
}

complete -o default -F _stet stet
