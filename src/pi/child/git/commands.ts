// The commands and options that `belay_git` takes. Whatever is not here is refused, abbreviations included.
//
//   --name    takes no value
//   --name=   needs one, attached or in the next word
//   --name?   may have one, attached

export interface GitCommand {
  options: ReadonlyMap<string, "none" | "needed" | "optional">;
  /** Options that it always gets. */
  forced: readonly string[];
}

function command(options: string, ...forced: string[]): GitCommand {
  const entries = options
    .split(/\s+/)
    .filter(Boolean)
    .map((word) => {
      const value = word.endsWith("=") ? "needed" : word.endsWith("?") ? "optional" : "none";
      return [word.replace(/[=?]$/, ""), value] as const;
    });
  return { options: new Map(entries), forced };
}

const DIFF = `
  -p -u --patch -s --no-patch -U? --unified= --raw --stat? --numstat --shortstat --dirstat? --summary
  --compact-summary --patch-with-stat --name-only --name-status --check --full-index --abbrev? -z
  -M? --find-renames? -C? --find-copies? --find-copies-harder -B? --no-renames --diff-filter= -D --irreversible-delete
  -w --ignore-all-space -b --ignore-space-change --ignore-space-at-eol --ignore-cr-at-eol --ignore-blank-lines
  -W --function-context --inter-hunk-context= --word-diff? --word-diff-regex= --minimal --patience --histogram
  --diff-algorithm= -S= -G= --pickaxe-regex --pickaxe-all -R -a --text --relative? --no-prefix --src-prefix=
  --dst-prefix= --exit-code --quiet --color? --no-color --no-ext-diff --no-textconv`;

const WALK = `
  -n= --max-count= --skip= --since= --after= --until= --before= --author= --committer= --grep= --all-match
  --invert-grep -i --regexp-ignore-case -E --extended-regexp -F --fixed-strings --merges --no-merges --first-parent
  --all --branches? --tags? --remotes? --reverse --topo-order --date-order --author-date-order --ancestry-path
  --full-history --simplify-by-decoration --left-right --left-only --right-only --cherry --cherry-pick --cherry-mark
  --boundary --no-walk?`;

const PRETTY = "--oneline --pretty? --format= --abbrev-commit --no-abbrev-commit --date= --parents --graph";

const LOG = `${DIFF} ${WALK} ${PRETTY}
  --decorate? --no-decorate --follow -L= -m -c --cc --full-diff --source --no-notes --no-show-signature`;

const REFS = "--contains= --no-contains= --merged= --no-merged= --points-at= --sort= --format= --ignore-case";

/** To see whether a submodule is dirty, git would start itself there, under that repository's config. */
const NOT_IN_SUBMODULES = "--ignore-submodules=dirty";

export const COMMANDS: ReadonlyMap<string, GitCommand> = new Map(
  Object.entries({
    status: command(
      "-s --short -b --branch --porcelain? --long -u? --untracked-files? --renames --no-renames -z",
      NOT_IN_SUBMODULES,
    ),
    diff: command(`${DIFF} --cached --staged --merge-base`, NOT_IN_SUBMODULES),
    log: command(LOG),
    show: command(LOG),
    blame: command(`
      -L= -w -M? -C? -e --show-email -s -l -t -f --show-name -n --show-number -p --porcelain --line-porcelain
      --root --date= --abbrev? --first-parent --since= --ignore-rev=`),
    grep: command(`
      -e= -i --ignore-case -w --word-regexp -v --invert-match -E --extended-regexp -G --basic-regexp -F --fixed-strings
      -P --perl-regexp -n --line-number --column -l --files-with-matches --name-only -L --files-without-match
      -c --count -o --only-matching -h -H -I -a --text -r --full-name --heading --break -p --show-function
      -W --function-context -A= --after-context= -B= --before-context= -C= --context= -m= --max-count= --max-depth=
      --all-match --cached --untracked --exclude-standard -q --quiet -z --color? --no-color`),
    shortlog: command(`${WALK} -s --summary -n --numbered -e --email`),
    describe: command("--tags --all --always --long --abbrev? --contains --exact-match --first-parent --match="),
    branch: command(`${REFS} -l --list -a --all -r --remotes -v --verbose --show-current --no-color`, "--list"),
    tag: command(`${REFS} -l --list -n?`, "--list"),
    "for-each-ref": command(`${REFS} --count=`),
    "show-ref": command("--heads --tags --head -d --dereference --verify"),
    "merge-base": command("-a --all --is-ancestor --octopus --independent"),
    "rev-list": command(`${WALK} ${PRETTY} --count --max-parents=`),
    "rev-parse": command(`
      --verify -q --quiet --short? --abbrev-ref? --symbolic-full-name --show-toplevel --show-prefix
      --is-inside-work-tree --is-shallow-repository`),
    "ls-files": command(
      `-c --cached -m --modified -d --deleted -o --others -u --unmerged -s --stage --directory --full-name
      --error-unmatch --exclude-standard -z`,
      "--exclude-standard",
    ),
    "ls-tree": command("-r -d -t -l --long --name-only --full-name --full-tree --abbrev? -z"),
    "cat-file": command("-p -t -s -e"),
  }),
);
