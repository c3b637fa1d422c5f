#compdef stet
# Completions of stet for zsh.

local curcontext=$curcontext state line
local json='--json[print one JSON object a line]'
local yes='--yes[do not ask]' limit='--limit=[at most this many]:count:'
local cwd='--cwd=[only sessions of this folder]:folder:_files -/' archived='--archived[only archived sessions]'
local changed='--file=[only sessions that changed this file]:file:_files'
local -a selection=(
    $cwd
    '--agent=[only sessions of this agent]:agent:'
    '--older-than=[only sessions last active before this]:age:(1d 7d 30d 1y)'
    '--newer-than=[only sessions active since this]:age:(1d 7d 30d 1y)'
)
local -a common=(
    '--db=[the store]:file:_files'
    '--provider=[the model provider]:provider:(anthropic openai openai-compatible openrouter gemini deepseek ollama llama.cpp lmstudio vllm groq xai mistral cerebras moonshot zai azure bedrock script)'
    '--base-url=[the root of its API]:URL:'
    '--model=[the model]:model:'
    '--context-window=[the size of its context]:tokens:'
    '--mode=[what the agent may do unasked]:mode:(ask edit sandbox plan auto)'
    '--script=[the replies of the script provider]:file:_files'
    '--log=[what to log]:level:(off error warn info debug)'
    '(- *)--help[describe the command]'
)
local -a commands=(
    'run:run one turn from the shell'
    'setup:choose a provider, a key and a model'
    'wrap:record another ACP agent'
    'sessions:browse the history'
    'mcp:work with MCP servers'
    'rules:list or remove what a project always allows'
    'export:write a session to stdout'
    'import:read sessions from files or folders'
    'migrate:bring an earlier store up to date'
    'backup:copy the store'
    'check:test the store for damage'
    'recover:salvage a damaged store'
)
local -a session_commands=(
    'list:list sessions'
    'show:print a session'
    'search:find messages'
    'diff:print what a session changed'
    'rename:give a session a title'
    'delete:delete a session'
    'prune:delete old sessions'
    'redact:take a pasted secret back'
    'stats:count sessions, tokens, cost and disk'
)
local -a mcp_commands=(
    'serve:let another agent search the history'
    'list:show each server and its tools'
    'login:sign in to a server'
    'logout:delete the tokens of a server'
)

_arguments -C $common '(- *)--version[print the version]' '1: :{_describe command commands}' '*:: :->rest' && return
[[ $state == rest ]] || return

local command=$words[1]
if [[ $command == (sessions|mcp) ]]; then
    state=
    _arguments -C $common "1: :{_describe command ${command%s}_commands}" '*:: :->rest' && return
    [[ $state == rest ]] || return
    command="$command $words[1]"
fi

case $command in
run)
    _arguments $common $json '--session=[continue this session]:id:' '--continue[continue the latest session here]' \
        '--cwd=[work in this folder]:folder:_files -/' '*--file=[attach text or an image]:file:_files' \
        '*--allow=[allow by this rule]:rule:' '*--deny=[deny by this rule]:rule:' \
        '--effort=[of reasoning]:effort:(default none minimal low medium high xhigh max)' '*:prompt:'
    ;;
setup) _arguments $common ;;
wrap) _arguments -S $common '*:: :_normal' ;;
export) _arguments $common '--all[the whole store]' '--format=[the format]:format:(jsonl markdown html)' ':id:' ;;
import) _arguments $common $json $yes '--automatic[import silently what is new]' '*:path:_files' ;;
backup) _arguments $common $json '--automatic[refresh the daily backup if due]' ':file:_files' ;;
check) _arguments $common $json ;;
migrate) _arguments $common $json '--keep-size[do not shrink the file]' ;;
recover) _arguments $common $json '--from=[fill gaps from this backup]:file:_files' ':file:_files' ;;
'mcp serve') _arguments $common '--all[the sessions of every folder]' '--session=[only this session]:id:' ;;
rules) _arguments $common $json '--cwd=[a folder of the project]:folder:_files -/' ':command:(list remove clear)' ':rule:' ;;
'mcp list') _arguments $common $json ;;
'mcp login' | 'mcp logout') _arguments $common ':server:' ;;
'sessions list') _arguments $common $json $selection $changed $archived $limit '--all[hidden sessions too]' ;;
'sessions show')
    _arguments $common $json '--view=[which messages]:view:(transcript model audit)' \
        '--revision=[as it was then]:number:' '--revisions[list the revisions]' ':id:'
    ;;
'sessions search')
    _arguments $common $json $selection $changed $limit '--session=[only in this session]:id:' \
        '--match=[every word as typed, or the best matches]:match:(all best)' \
        '--after=[only messages since this]:age:(1d 7d 30d 1y)' \
        '--before=[only messages before this]:age:(1d 7d 30d 1y)' '*:word:' ;;
'sessions diff') _arguments $common '--turn=[only this prompt]:number:' ':id:' ;;
'sessions rename') _arguments $common $json ':id:' '*:title:' ;;
'sessions delete') _arguments $common $json $yes '*:id:' ;;
'sessions prune')
    _arguments $common $json $selection $archived $yes '--empty[only empty sessions]' \
        '--dry-run[only show them]' '--backup=[where the backup goes]:file:_files' \
        '--no-backup[take no backup]' '--space-only[only give space back]'
    ;;
'sessions redact') _arguments $common $json $yes '--dry-run[only show where it stands]' ;;
'sessions stats') _arguments $common $json $selection ;;
esac
