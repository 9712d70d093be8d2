# The workspace before the first change. The dates are fixed, so the commit's id is too.
umask 022
export GIT_AUTHOR_DATE='2026-01-01T00:00:00Z' GIT_COMMITTER_DATE='2026-01-01T00:00:00Z'
git init -qb main --template=
git config user.name t
git config user.email t@example.com
echo one > tracked
git add tracked
git commit -qm one
git branch old
echo out/ > .gitignore
mkdir -p d/empty out moved
yes 'a line' | head -c 600000 > d/pieces
echo '#!/bin/sh' > d/run.sh
chmod 750 d/run.sh
ln -s pieces d/link
echo middle | dd of=holes bs=1048576 seek=17 2> /dev/null
echo ignored > out/r
echo inner > moved/f
echo swept > swept
echo 'only in the baseline' > kept
echo 'only in a capture' > captured
