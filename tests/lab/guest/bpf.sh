#!/bin/sh
# Usage: bpf.sh SCENARIO...
# The guest's side of bpf_test.cpp. Prints each result as "NAME JSON".
# shellcheck disable=SC2016 # Inner shells expand what is in single quotes.
set -e
[ -n "$PERFTALLY_LAB" ]
root=/sys/fs/cgroup
subject=$PWD/bpf_subject
four=instructions:u,instructions:k,cycles:u,cycles:k
twelve=$four,instructions,cycles,r8:u,r8:k,r8,r11:u,r11:k,r11

show() { echo "$1 $(tr -d '\n' <"$1.json")"; }
await() { until [ -e "$1" ]; do usleep 10000; done; }

# count NAME ARGUMENT...
count() {
  name=$1
  shift
  perftally stat --engine "${engine:-bpf}" -o /dev/null --save "$name.json" "$@"
  show "$name"
}

# hold NAME ARGUMENT...: starts a run that lasts until `release NAME`. It makes NAME.up.
hold() {
  name=$1
  shift
  mkfifo "$name.gate"
  perftally stat --engine "${engine:-bpf}" -o /dev/null --save "$name.json" "$@" -- \
    sh -c ': >$0.up; : <$0.gate' "$name" &
  echo $! >"$name.pid"
}

release() {
  : >"$1.gate"
  wait "$(cat "$1.pid")"
  show "$1"
}

# refusal NAME WORD...: what stat says when it is run after those words.
refusal() {
  name=$1
  shift
  said=$("$@" perftally stat --engine bpf -e cpu-clock --for-each-cgroup / -- true 2>&1) ||
    echo "$name \"$? $(echo "$said" | tr -d '\n"')\""
}

cgroups() {
  deep=top$(seq 40 | sed 's|.*|/d|' | tr -d '\n')
  mkdir -p "$root/$deep" $root/top/old $root/still
  count cgroups -e instructions:u --for-each-cgroup '^top$,top/old,^top/l.*,still,/' -- sh -ec '
    mkdir $1/top/late $1/top/lived $1/top/lived/briefly
    $0 work-in top/old top/late top/lived/briefly $2 top/late .
    rmdir $1/top/lived/briefly $1/top/lived' "$subject" $root "$deep"
}

# More cgroups come and go than a table or the ring has room for.
churn() {
  mkdir $root/churn
  count churn -e cpu-clock --for-each-cgroup churn -- "$subject" churn churn 4200
  # Nobody empties them while the tool is stopped.
  hold overflow -e cpu-clock -C 0 --for-each-cgroup churn
  await overflow.up
  kill -STOP "$(cat overflow.pid)"
  taskset -c 0 "$subject" churn churn 4200
  kill -CONT "$(cat overflow.pid)"
  release overflow
}

tasks() {
  count launched -e instructions:u,user_time,system_time -- ./million
  mkfifo gate
  "$subject" family gate &
  family=$!
  until [ "$(find /proc/$family/task -maxdepth 1 | wc -l)" = 3 ]; do usleep 1000; done
  hold process -e instructions:u -p $family
  hold thread -e instructions:u -t $family --no-inherit
  hold heirs -e instructions:u -t $family
  hold by_thread -e instructions:u -p "$(cd /proc/$family/task && printf '%s\n' * | grep -vx $family)"
  for run in process thread heirs by_thread; do await $run.up; done
  "$subject" work-in .
  : >gate
  wait $family
  for run in process thread heirs by_thread; do release $run; done
}

descriptors() {
  for number in $(seq 100); do mkdir "$root/n$number"; done
  for pattern in '1 ^n1$' '100 ^n'; do
    name=many_${pattern% *}
    hold "$name" -e instructions --for-each-cgroup "${pattern#* }"
    await "$name.up"
    echo "descriptors_${pattern% *} $(find "/proc/$(cat "$name.pid")/fd" | wc -l)"
    release "$name"
  done
}

multiplexed() {
  mkdir $root/turns
  count multiplexed -e $twelve --for-each-cgroup turns -- \
    "$subject" work-in turns turns turns turns turns turns turns turns
}

# The group is too large, which earns a note.
served_notes() {
  timeout 2 perftally serve --engine bpf --listen 0 -e "{$twelve}" >served 2>&1
  echo "served_notes $(grep -c 'was split' served)"
}

sharing() {
  hold first -e $four -a
  hold second -e $four --for-each-cgroup /
  hold third -e cycles:k,cycles:u,instructions:k,instructions:u -a
  for run in first second third; do await $run.up; done
  release first
  count fourth -e $four -- "$subject" work-in .
  release second
  release third

  engine=perf
  for run in 1 2 3; do hold control_$run -e $four -a; done
  for run in 1 2 3; do await control_$run.up; done
  "$subject" work-in . . .
  for run in 1 2 3; do release control_$run; done
  engine=bpf
}

# The kernel frees them a moment after the last descriptor closes.
loaded_soon() {
  for _ in $(seq 50); do
    [ "$("$subject" loaded)" != 0 ] || break
    usleep 100000
  done
  echo "$1 $("$subject" loaded)"
}

stopped_and_killed() {
  loaded_soon loaded_after_exit
  hold victim -e $four --for-each-cgroup /
  await victim.up
  echo "loaded_while_running $("$subject" loaded)"
  kill -STOP "$(cat victim.pid)"
  count beside_stopped -e $four -a -- ./million
  kill -KILL "$(cat victim.pid)"
  loaded_soon loaded_after_kill
  echo "sockets_after_kill $(grep -c @perftally /proc/net/unix)"
}

rights() {
  refusal no_rights "$subject" with nothing
  refusal no_perfmon "$subject" with bpf
  refusal no_bpf "$subject" with perfmon
  refusal paranoid "$subject" with bpf,perfmon
  refusal seccomp "$subject" filtered
  refusal namespace unshare -r
  refusal btf unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' sh
  refusal libbpf unshare -m sh -c 'mount --bind /dev/null /lib/*/libbpf.so.1 && exec "$@"' sh
  "$subject" with perfmon perftally doctor --json >doctor.json
  show doctor

  sysctl -qw kernel.perf_event_paranoid=2
  mkdir $root/least
  "$subject" with bpf,perfmon perftally stat --engine bpf -e instructions:u -o /dev/null \
    --save least_rights.json --for-each-cgroup /,least -- ./million
  show least_rights
  mkdir -p $root/least/private/inner
  chmod 700 $root/least/private
  mkfifo -m 666 begin end
  { : <begin; "$subject" work-in least/private/inner; : >end; } &
  "$subject" with bpf,perfmon perftally stat --engine bpf -e instructions:u -o /dev/null \
    --save unlisted.json --for-each-cgroup /,least -- sh -c ': >begin; : <end'
  show unlisted

  mkdir /tmp/v1
  refusal version_1 unshare -m sh -c 'mount -t cgroup -o perf_event none /tmp/v1 && exec "$@"' sh
  echo confidentiality >/sys/kernel/security/lockdown
  refusal lockdown
}

# move_while_stopped NAME: a task that nothing preempts is moved while the tool cannot collect.
move_while_stopped() {
  taskset -p 1 $$ >/dev/null
  taskset -c 1 sh -c "echo 0 >$root/before/cgroup.procs; : >$1.spins; while :; do :; done" &
  spinner=$!
  await "$1.spins"
  hold "$1" -e cpu-clock -C 1 --for-each-cgroup after
  await "$1.up"
  kill -STOP "$(cat "$1.pid")"
  "$subject" real-time $spinner
  echo $spinner >$root/after/cgroup.procs
  usleep 50000
  kill -KILL $spinner
  wait $spinner || true
  kill -CONT "$(cat "$1.pid")"
  release "$1"
  taskset -p 3 $$ >/dev/null
}

# On two CPUs: a task that another moves while it runs, and a CPU that goes and comes back.
two_cpus() {
  mkdir $root/before $root/after
  count moved -e cpu-clock --for-each-cgroup before,after -- taskset -c 0 sh -ec '
    taskset -c 1 sh -c "echo 0 >$0/before/cgroup.procs; : >spins; while :; do :; done" &
    until [ -e spins ]; do usleep 1000; done
    echo $! >$0/after/cgroup.procs
    sleep 0.3
    echo $! >$0/cgroup.procs
    kill -KILL $!' $root

  # Otherwise the kernel's pause for real-time tasks would end their slices.
  sysctl -qw kernel.sched_rt_runtime_us=-1
  # The kernel interrupts a task that it moves only once the root's controllers have changed.
  move_while_stopped moved_unseen
  echo +cpu >$root/cgroup.subtree_control
  move_while_stopped moved_late
  echo -cpu >$root/cgroup.subtree_control

  hold hotplug -e cpu-clock -A -I 50 --for-each-cgroup /,after
  await hotplug.up
  echo 0 >/sys/devices/system/cpu/cpu1/online
  sleep 0.3
  echo 1 >/sys/devices/system/cpu/cpu1/online
  sleep 0.3
  taskset -c 1 "$subject" work-in after
  release hotplug
}

for scenario; do "$scenario"; done
