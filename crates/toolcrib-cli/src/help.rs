//! The examples that `--help` shows. A test checks that each is a valid command line.

pub const MAIN: &str = "\
Start here:
  toolcrib setup codex --profile coding --write
  toolcrib wrap -- claude                     # or keep an agent as it is, in the sandbox and with undo
  toolcrib list                               # the tools on offer; --all adds the hidden ones
  toolcrib describe edit_file                 # what a tool takes
  toolcrib call grep_files pattern=TODO       # call one
  toolcrib call edit_file --exec path=a.txt old_string=one new_string=two
  toolcrib changes                            # what tools, commands and git have changed
  toolcrib undo                               # take the newest change back
  toolcrib doctor                             # what works here, and each fix

What a model may do:
  by default                read and search inside --root, and fetch public pages
  --profile review          read code and history, and nothing else
  --profile coding          edit, test, commit, and run any command in a sandbox
  --exec                    the default, and also change files, commit, and run tests and sandboxed code
  --exec --allow-command C  also run the commands that start with C

Exit status: 0 on success, 1 if the tool failed, 2 for a mistake in the flags or the settings.";

pub const SERVE: &str = "\
Examples:
  toolcrib serve --root ~/project --profile coding            # edits, and any command in a sandbox
  toolcrib serve --root ~/project --profile review            # reads code and history
  toolcrib serve --exec --allow-command 'cargo test'          # edits, and one command
  toolcrib serve --http 8080                                  # with TOOLCRIB_TOKEN set; /health answers probes
  toolcrib serve --http 0.0.0.0:8080 --server-name tools.lan  # for other machines, behind a TLS proxy";

pub const CALL: &str = "\
Examples:
  toolcrib call read_file path=src/main.rs start_line=10 end_line=40
  toolcrib call grep_files pattern=TODO --json
  toolcrib call write_file --exec --args '{\"path\": \"a.txt\", \"content\": \"one\\n\"}'
  toolcrib call run_tests --exec --check      # exits 1 if a test fails";

pub const LIST: &str = "\
Examples:
  toolcrib list --all                         # with the code that says why a tool is hidden
  toolcrib list --profile coding --format anthropic";

pub const SETUP: &str = "\
Without --write or --remove no file is changed: a snippet goes to stdout and the advice to stderr.

Examples:
  toolcrib setup claude-code --profile coding --write
  toolcrib setup claude-code --remove
  toolcrib setup claude-desktop --profile review --root ~/project
  toolcrib setup claude-code --hooks --write  # only undo, for the client's own tools";

pub const WRAP: &str = "\
It knows what claude, codex, gemini and opencode need. The exit status is the program's, and a summary goes to stderr.

Examples:
  toolcrib wrap -- claude
  toolcrib wrap --allow-host pypi.org -- codex exec 'mend the tests'
  toolcrib wrap --client gemini -- npx @google/gemini-cli
  toolcrib wrap -- sh migrate.sh";

pub const CHANGES: &str = "\
Without --root, the history is that of this directory, or of the nearest one above it that has one.

Examples:
  toolcrib changes                            # the newest first
  toolcrib changes chg_9                      # what that change did
  toolcrib changes --since chg_4              # what the agent did from there on";

pub const UNDO: &str = "\
An undo is a change too, so undoing it brings the work back. Without --root, the history is that of this
directory, or of the nearest one above it that has one, and --path starts from this directory.

Examples:
  toolcrib undo
  toolcrib undo chg_9 --path src/a.py
  toolcrib undo --since chg_4 --dry-run";

pub const FORK: &str = "\
A fork is the whole project as it is now, for one agent. `merge` exits with 1 on a conflict, and changes nothing.

Examples:
  toolcrib fork new fix-login
  toolcrib serve --fork fix-login --profile coding
  toolcrib fork diff fix-login
  toolcrib fork merge fix-login
  toolcrib fork drop fix-login
  toolcrib fork new big-build --pod rust:1";

pub const ADOPT: &str = "\
A history follows its project through a rename by itself. This is for a move to another file system.

Examples:
  toolcrib adopt /mnt/old-disk/project";

pub const COMPLETIONS: &str = "\
Examples:
  toolcrib completions bash > ~/.local/share/bash-completion/completions/toolcrib
  toolcrib completions zsh > ~/.zfunc/_toolcrib
  toolcrib completions fish > ~/.config/fish/completions/toolcrib.fish";
