# Completions of stet for fish.

set -l commands run setup wrap sessions mcp rules export import backup check migrate recover
set -l session_commands list show diff search rename delete prune redact stats
set -l mcp_commands serve list login logout
set -l in __fish_seen_subcommand_from
set -l in_sessions "$in sessions; and $in"
set -l first "not $in $commands"
set -l second "$in sessions; and not $in $session_commands"
set -l mcp "$in mcp; and not $in $mcp_commands"

complete -c stet -n "not $in import backup recover wrap" -f
complete -c stet -l db -rF -d 'The store'
complete -c stet -l provider -x -d 'The model provider' \
    -a 'anthropic openai openai-compatible openrouter gemini deepseek ollama llama.cpp lmstudio vllm groq xai mistral cerebras moonshot zai azure bedrock script'
complete -c stet -l base-url -x -d 'The root of its API'
complete -c stet -l model -x -d 'The model'
complete -c stet -l context-window -x -d 'The size of its context, in tokens'
complete -c stet -l mode -x -a 'ask edit sandbox plan auto' -d 'What the agent may do unasked'
complete -c stet -l script -rF -d 'The replies of the script provider'
complete -c stet -l log -x -a 'off error warn info debug' -d 'What to log'
complete -c stet -l help -s h -d 'Describe the command'
complete -c stet -n $first -l version -d 'Print the version'

complete -c stet -n $first -a run -d 'Run one turn from the shell'
complete -c stet -n $first -a setup -d 'Choose a provider, a key and a model'
complete -c stet -n $first -a wrap -d 'Record another ACP agent'
complete -c stet -n $first -a sessions -d 'Browse the history'
complete -c stet -n $first -a mcp -d 'Work with MCP servers'
complete -c stet -n $first -a rules -d 'List or remove what a project always allows'
complete -c stet -n $first -a export -d 'Write a session to stdout'
complete -c stet -n $first -a import -d 'Read sessions from files or folders'
complete -c stet -n $first -a migrate -d 'Bring an earlier store up to date'
complete -c stet -n $first -a backup -d 'Copy the store'
complete -c stet -n $first -a check -d 'Test the store for damage'
complete -c stet -n $first -a recover -d 'Salvage a damaged store'

complete -c stet -n $second -a list -d 'List sessions'
complete -c stet -n $second -a show -d 'Print a session'
complete -c stet -n $second -a search -d 'Find messages'
complete -c stet -n $second -a diff -d 'Print what a session changed'
complete -c stet -n $second -a rename -d 'Give a session a title'
complete -c stet -n $second -a delete -d 'Delete a session'
complete -c stet -n $second -a prune -d 'Delete old sessions'
complete -c stet -n $second -a redact -d 'Take a pasted secret back'
complete -c stet -n $second -a stats -d 'Count sessions, tokens, cost and disk'

complete -c stet -n "$in rules" -a 'list remove clear'
complete -c stet -n "$in rules" -l cwd -x -a '(__fish_complete_directories)' -d 'A folder of the project'
complete -c stet -n $mcp -a serve -d 'Let another agent search the history'
complete -c stet -n $mcp -a list -d 'Show each server and its tools'
complete -c stet -n $mcp -a login -d 'Sign in to a server'
complete -c stet -n $mcp -a logout -d 'Delete the tokens of a server'

complete -c stet -n "$in run sessions list rules import backup check migrate recover; and not $in diff" -l json \
    -d 'Print one JSON object a line'
complete -c stet -n "$in run search serve" -l session -x -d 'The session'
complete -c stet -n "$in export" -l all -d 'The whole store'
complete -c stet -n "$in export" -l format -x -a 'jsonl markdown html' -d 'The format'
complete -c stet -n "$in backup" -l automatic -d 'Refresh the daily backup if due'
complete -c stet -n "$in migrate" -l keep-size -d 'Do not shrink the file'
complete -c stet -n "$in recover" -l from -rF -d 'Fill gaps from this backup'
complete -c stet -n "$in import" -l automatic -d 'Import silently what is new'
complete -c stet -n "$in import delete prune redact" -l yes -d 'Do not ask'
complete -c stet -n "$in_sessions list search prune stats" -l cwd -x -a '(__fish_complete_directories)' -d 'Only this folder'
complete -c stet -n "$in_sessions list search prune stats" -l agent -x -d 'Only this agent'
complete -c stet -n "$in_sessions list search prune stats" -l older-than -x -a '1d 7d 30d 1y' -d 'Last active before this'
complete -c stet -n "$in_sessions list search prune stats" -l newer-than -x -a '1d 7d 30d 1y' -d 'Active since this'
complete -c stet -n "$in_sessions list prune" -l archived -d 'Only archived sessions'
complete -c stet -n "$in_sessions list" -l all -d 'Hidden sessions too'
complete -c stet -n "$in serve" -l all -d 'The sessions of every folder'
complete -c stet -n "$in_sessions list search" -l file -r -F -d 'Only sessions that changed this file'
complete -c stet -n "$in_sessions search" -l match -x -a 'all best' -d 'Every word as typed, or the best matches'
complete -c stet -n "$in_sessions search" -l after -x -a '1d 7d 30d 1y' -d 'Written since this'
complete -c stet -n "$in_sessions search" -l before -x -a '1d 7d 30d 1y' -d 'Written before this'
complete -c stet -n "$in_sessions list search" -l limit -x -d 'At most this many'
complete -c stet -n "$in_sessions show" -l view -x -a 'transcript model audit' -d 'Which messages'
complete -c stet -n "$in_sessions show" -l revision -x -d 'As it was then'
complete -c stet -n "$in_sessions show" -l revisions -d 'List the revisions'
complete -c stet -n "$in_sessions prune" -l empty -d 'Only empty sessions'
complete -c stet -n "$in_sessions prune redact" -l dry-run -d 'Only show them'
complete -c stet -n "$in_sessions prune" -l backup -rF -d 'Where the backup goes'
complete -c stet -n "$in_sessions prune" -l no-backup -d 'Take no backup'
complete -c stet -n "$in_sessions prune" -l space-only -d 'Only give space back'
complete -c stet -n "$in run" -l continue -d 'Continue the latest session here'
complete -c stet -n "$in run" -l cwd -x -a '(__fish_complete_directories)' -d 'Work in this folder'
complete -c stet -n "$in run" -l file -rF -d 'Attach text or an image'
complete -c stet -n "$in run" -l allow -x -d 'Allow by this rule'
complete -c stet -n "$in run" -l deny -x -d 'Deny by this rule'
complete -c stet -n "$in run" -l effort -x -a 'default none minimal low medium high xhigh max' -d 'Of reasoning'
complete -c stet -n "$in_sessions diff" -l turn -x -d 'Only this prompt'
