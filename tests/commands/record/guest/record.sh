# shellcheck shell=dash
# Records in every way that needs a PMU or root, and hands the files out as an archive.

# record NAME FLAGS...
record() {
  name=$1
  shift
  perftally record -o "$name.data" "$@" 2>"$name.txt"
}

record own -e cycles:u -c 30011 --user-regs=x1,pc ./progress
record all -a -e cycles:u -c 30011 --user-regs=x1,pc ./progress
record group -e '{cycles:u,instructions:u}:S' -c 30011 --user-regs=x1,pc ./progress
record kernel -a -g -F 20000 ls -l /proc/sys/kernel >/dev/null
record tracepoint -e sched:sched_process_exec sh -c './progress; ./progress'
record throttled -e cycles:u -c 2000 ./progress

mkdir small
mount -t tmpfs -o size=16k tmpfs small
perftally record -o small/full.data -e cycles:u -c 30011 --user-regs ./progress 2>full.txt ||
  echo "status $?" >>full.txt
cp small/full.data .

su nobody -c 'perftally record -o denied.data ./progress' 2>denied.txt || true
sysctl -qw kernel.perf_event_paranoid=2
su nobody -c 'ulimit -l 0; perftally record -o nobody.data -m 64M -c 30011 ./progress' 2>nobody.txt

# In a sticky directory, one of the two files is root's, and so stays where it is.
for own in kept kept.old; do
  mkdir -m 1777 "sticky_$own"
  echo new >"sticky_$own/kept"
  echo old >"sticky_$own/kept.old"
  chmod 666 "sticky_$own"/*
  chown nobody "sticky_$own/$own"
  su nobody -c "perftally record -q -o sticky_$own/kept ./progress" 2>>immovable.txt || true
  { ls -A "sticky_$own"; cat "sticky_$own"/*; } >>left.txt
done

for name in own group full tracepoint; do perf script -i $name.data >$name.perf 2>&1; done
perf report -i kernel.data --stdio -g none --no-children --sort dso,sym >kernel.perf 2>&1
tar c ./*.data ./*.txt ./*.perf
