#!/usr/bin/env bash
# Checks warpline on a GPU host. Run it from the folder that bundle.py made; logs go to run/.
#
#   check.sh all              all that follows, in turn
#   check.sh tests            every build of the suite, also with a K80's 48 KiB of shared memory
#                             and without the maths libraries; also the examples
#   check.sh sanitize [TOOL...]
#                             the suite under these of compute-sanitizer's tools
#                             (default: memcheck initcheck synccheck racecheck)
#   check.sh speed [AREA...]  the benchmarks and peers that these areas of peers/score.py need, and
#                             the score; --help lists the areas and more options
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p run
export WARPLINE_REQUIRE_GPU=1
jobs=()

# start NAME COMMAND...: runs it in the background, and sums up its log when it ends.
start() {
  local log=run/$1.log
  shift
  (
    if "$@" >"$log" 2>&1; then
      echo "$log: $(grep -oE '(test result|[A-Z]* SUMMARY).*' "$log" | sed 's/; 0 measured.*//' |
        sort | uniq -c | paste -sd ' ')"
    else
      echo "$log: FAILED"
      grep -m 10 -iE 'error|panicked' "$log" || true
      tail -n 3 "$log"
      exit 1
    fi
  ) &
  jobs+=($!)
}

# The suite makes the driver refuse calls on purpose, and one case faults.
sanitizer=(compute-sanitizer --report-api-errors no --error-exitcode 1)

# These two tools misreport launches from several threads, even in plain CUDA C++. So each module gets a
# process of one thread, and the cases that start threads are left to the emulator.
one_thread_at_a_time() {
  tests/default --list cuda:: | grep -oE '^cuda::[a-z_]+::' | sort -u | grep -v ::pipeline:: |
    xargs -P 8 -n 1 "${sanitizer[@]}" --tool "$1" tests/default --test-threads 1 \
      --skip={a_fault,sixteen_threads,thirty_two_threads,other_threads_work}
}

run_examples() {
  for example in examples/*; do
    [ -d "$example" ] || "$example" || return
  done
  echo "test result: every example ran"
}

case ${1:-} in
  all)
    for part in tests sanitize speed; do
      "./$(basename "$0")" $part
    done
    ;;
  tests)
    # These fill the card, so they end before the others start.
    WARPLINE_ALONE=1 tests/default --test-threads 1 ::alone_ | tee run/alone.log | grep 'test result'
    start cpu tests/default cpu::
    start huge-cpu env WARPLINE_HUGE=1 tests/default --test-threads 1 ::huge_ --skip cuda::
    start huge-cuda env WARPLINE_HUGE=1 tests/default --test-threads 1 ::huge_ --skip cpu::
    start no-libraries env WARPLINE_CUBLAS=absent WARPLINE_CUFFT=absent WARPLINE_CUSOLVER=absent tests/default cuda::
    # The fills between kernels keep one from starting early, so one run goes without them.
    start unpoisoned env WARPLINE_TEST_POISON=0 tests/default cuda::
    start examples run_examples
    start compat ./compat --include-ignored
    for suite in tests/*; do
      start "${suite#*/}" "$suite" cuda::
      start "${suite#*/}-48k" env WARPLINE_TEST_SHARED_MEMORY=49152 "$suite" cuda::
    done
    ;;
  sanitize)
    # The sanitizer takes many minutes to load NVIDIA's own libraries, so they stay out.
    export WARPLINE_CUBLAS=absent WARPLINE_CUFFT=absent WARPLINE_CUSOLVER=absent
    # initcheck would count the poison as written.
    export WARPLINE_TEST_POISON=0
    tools=${*:2}
    for tool in ${tools:-memcheck initcheck synccheck racecheck}; do
      case $tool in
        initcheck | racecheck) start "$tool" one_thread_at_a_time "$tool" ;;
        *)
          start "$tool" "${sanitizer[@]}" --tool "$tool" tests/default cuda:: --skip={a_fault,thirty_two_threads}
          # When that many threads' launches overlap, memcheck at times reports a stack overflow in no kernel.
          start "$tool-threads" "${sanitizer[@]}" --tool "$tool" --force-blocking-launches \
            tests/default cuda::rules::thirty_two_threads
          ;;
      esac
    done
    ;;
  speed)
    python3 peers/run.py "${@:2}"
    ;;
  *)
    sed -n '2,11s/^# \?//p' "$(basename "$0")" >&2
    exit 2
    ;;
esac

status=0
for job in "${jobs[@]}"; do
  wait "$job" || status=1
done
exit $status
