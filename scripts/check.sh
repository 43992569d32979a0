#!/usr/bin/env bash
# Checks warpline on a GPU host. Run it from the folder that bundle.py made; logs go to run/.
#
#   check.sh tests            every build of the suite, also with a K80's 48 KiB of shared memory
#                             and without cuBLAS and cuFFT
#   check.sh sanitize         the suite under compute-sanitizer's memcheck and racecheck
#   check.sh speed [GROUP...] the benchmarks, and these groups of peers/gpu.py (default: all)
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

# It checks only shared memory, and loses track of launches from several threads. So each case of the
# kernels that use shared memory gets a process.
racecheck() {
  local modules='gradient|kernels|matmul|min_max|reductions|shapes|snippets|sparse|twist'
  tests/default --list cuda:: | sed 's/: test$//' | grep -E "^cuda::($modules)::" |
    grep -vE '::(huge_|a_fault)' |
    xargs -P "$(nproc)" -n 1 "${sanitizer[@]}" --tool racecheck tests/default --exact
}

case ${1:-} in
  tests)
    start huge env WARPLINE_HUGE=1 tests/default --test-threads 1 ::huge_
    start no-libraries env WARPLINE_CUBLAS=absent WARPLINE_CUFFT=absent tests/default cuda::
    for suite in tests/*; do
      start "${suite#*/}" "$suite"
      start "${suite#*/}-48k" env WARPLINE_TEST_SHARED_MEMORY=49152 "$suite" cuda::
    done
    ;;
  sanitize)
    # The sanitizer takes many minutes to load NVIDIA's own libraries, so they stay out.
    export WARPLINE_CUBLAS=absent WARPLINE_CUFFT=absent
    start memcheck "${sanitizer[@]}" --tool memcheck tests/default cuda:: --skip a_fault
    start racecheck racecheck
    ;;
  speed)
    python3 peers/gpu.py --json run/gpu.json "${@:2}"
    python3 peers/cpu.py --json run/cpu.json
    CRITERION_HOME=run ./bench --bench --noplot
    ;;
  *)
    sed -n '2,7s/^# \?//p' "$(basename "$0")" >&2
    exit 2
    ;;
esac

status=0
for job in "${jobs[@]}"; do
  wait "$job" || status=1
done
exit $status
