; A pool of native threads that share out the units of one launch at a time.
;
; It is built on CPython's portable threads and locks, none of which need the GIL. The launching
; thread works too, and never waits for a worker to *start*: a worker that wakes late finds no job.

declare i64 @surak.py.PyThread_start_new_thread(ptr, ptr)
declare ptr @surak.py.PyThread_allocate_lock()
declare i32 @surak.py.PyThread_acquire_lock(ptr, i32)
declare i32 @surak.py.PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @surak.py.PyThread_release_lock(ptr)
declare i64 @llvm.smin.i64(i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
$DECLARE_PAUSE

; task, words, units, grain, record, its words, next unit, first unit that failed, record's lock
%Job = type { ptr, ptr, i64, i64, ptr, i64, i64, i64, i64 }

; 1 while it sleeps or is about to; the lock that it sleeps on
%Worker = type { i64, ptr }

@wanted = internal global i64 0
@started = internal global i64 0
@workers = internal global [$MOST_WORKERS x %Worker] zeroinitializer
@nap = internal global ptr null          ; always locked, so a timed wait for it is a sleep
@taken = internal global i64 0, align 64 ; 1 while some launch has the pool
@job = internal global ptr null, align 64
@epoch = internal global i64 0, align 64 ; counts jobs
@inside = internal global i64 0, align 64 ; workers that may be holding @job

; Forget every thread. This is the state at the start, and in the child of a fork.
define void @surak.pool.reset(i64 %workers) {
  store i64 %workers, ptr @wanted
  store i64 0, ptr @started
  store ptr null, ptr @nap
  store i64 0, ptr @taken
  store ptr null, ptr @job
  store i64 0, ptr @inside
  ret void
}

; Run every unit; true if that was cut short. While another launch has the pool, this one runs alone.
define i1 @surak.pool.run(ptr %task, ptr %words, i64 %units, ptr %record, i64 %record_words) {
entry:
  %job = alloca %Job, align 64
  %fuel = alloca i64
  store i64 $FUEL, ptr %fuel
  %was_taken = atomicrmw xchg ptr @taken, i64 1 acquire
  %is_free = icmp eq i64 %was_taken, 0
  br i1 %is_free, label %share, label %alone
alone:
  %failed_alone = call i1 %task(ptr %words, i64 0, i64 %units, ptr %record, ptr %fuel)
  ret i1 %failed_alone
share:
  call void @start_workers()
  %workers = load i64, ptr @started
  %threads = add i64 %workers, 1
  %pieces = mul i64 %threads, $PIECES_FOR_EACH
  %floor = udiv i64 %units, %pieces
  %grain = add i64 %floor, 1
  %j0 = insertvalue %Job zeroinitializer, ptr %task, 0
  %j1 = insertvalue %Job %j0, ptr %words, 1
  %j2 = insertvalue %Job %j1, i64 %units, 2
  %j3 = insertvalue %Job %j2, i64 %grain, 3
  %j4 = insertvalue %Job %j3, ptr %record, 4
  %j5 = insertvalue %Job %j4, i64 %record_words, 5
  %j6 = insertvalue %Job %j5, i64 %units, 7
  store %Job %j6, ptr %job
  store atomic ptr %job, ptr @job seq_cst, align 8
  %old_epoch = atomicrmw add ptr @epoch, i64 1 seq_cst
  call void @wake_workers(i64 %workers)
  call void @work(ptr %job)
  store atomic ptr null, ptr @job seq_cst, align 8
  %context.p = getelementptr i64, ptr %words, i64 $CONTEXT
  %context = load ptr, ptr %context.p
  call void @await_workers(ptr %context)
  %still_taken = atomicrmw xchg ptr @taken, i64 0 release
  %was_reset = icmp eq i64 %still_taken, 0
  br i1 %was_reset, label %forked, label %finished
forked: ; by a signal's handler, and this is the child, which lacks what the workers had claimed
  store i64 $FORKED, ptr %record
  ret i1 true
finished:
  %first_failed.p = getelementptr %Job, ptr %job, i32 0, i32 7
  %first_failed = load i64, ptr %first_failed.p
  %failed = icmp ne i64 %first_failed, %units
  ret i1 %failed
}

define internal ptr @locked_lock() {
entry:
  %lock = call ptr @surak.py.PyThread_allocate_lock()
  %is_null = icmp eq ptr %lock, null
  br i1 %is_null, label %done, label %take
take:
  %got = call i32 @surak.py.PyThread_acquire_lock(ptr %lock, i32 1)
  br label %done
done:
  ret ptr %lock
}

; If the system refuses a thread or a lock, the pool makes do with those that it has.
define internal void @start_workers() {
entry:
  br label %check
check:
  %started = load i64, ptr @started
  %wanted = load i64, ptr @wanted
  %more = icmp slt i64 %started, %wanted
  br i1 %more, label %is_first, label %done
is_first:
  %first = icmp eq i64 %started, 0
  br i1 %first, label %make_nap, label %make_lock
make_nap:
  %nap = call ptr @locked_lock()
  store ptr %nap, ptr @nap
  %no_nap = icmp eq ptr %nap, null
  br i1 %no_nap, label %give_up, label %make_lock
make_lock:
  %lock = call ptr @locked_lock()
  %no_lock = icmp eq ptr %lock, null
  br i1 %no_lock, label %give_up, label %spawn
spawn:
  %worker = getelementptr %Worker, ptr @workers, i64 %started
  %state = insertvalue %Worker zeroinitializer, ptr %lock, 1
  store %Worker %state, ptr %worker
  %id = call i64 @surak.py.PyThread_start_new_thread(ptr @serve, ptr %worker)
  %low_id = trunc i64 %id to i32
  %refused = icmp eq i32 %low_id, -1
  br i1 %refused, label %give_up, label %count
count:
  %now = add i64 %started, 1
  store i64 %now, ptr @started
  br label %check
give_up:
  store i64 %started, ptr @wanted
  br label %done
done:
  ret void
}

; Whoever clears a worker's flag owes its lock one release.
define internal void @wake_workers(i64 %workers) {
entry:
  br label %check
check:
  %k = phi i64 [0, %entry], [%next, %step]
  %more = icmp slt i64 %k, %workers
  br i1 %more, label %look, label %done
look:
  %worker = getelementptr %Worker, ptr @workers, i64 %k
  %slept = atomicrmw xchg ptr %worker, i64 0 seq_cst
  %was_asleep = icmp ne i64 %slept, 0
  br i1 %was_asleep, label %wake, label %step
wake:
  %lock.p = getelementptr %Worker, ptr %worker, i32 0, i32 1
  %lock = load ptr, ptr %lock.p
  call void @surak.py.PyThread_release_lock(ptr %lock)
  br label %step
step:
  %next = add i64 %k, 1
  br label %check
done:
  ret void
}

; Workers that are told to stop do so at their own next poll, so this waits for them in any case.
define internal void @await_workers(ptr %context) {
entry:
  br label %look
look:
  %spins = phi i64 [0, %entry], [%next, %spin], [%next, %sleep]
  %inside = load atomic i64, ptr @inside seq_cst, align 8
  %empty = icmp eq i64 %inside, 0
  br i1 %empty, label %done, label %wait
wait:
  %next = add i64 %spins, 1
  %patient = icmp slt i64 %spins, $LAUNCHER_SPINS
  br i1 %patient, label %spin, label %sleep
spin:
  $PAUSE
  br label %look
sleep:
  %nap = load ptr, ptr @nap
  %timed_out = call i32 @surak.py.PyThread_acquire_lock_timed(ptr %nap, i64 50, i32 0)
  %stops = call i1 @surak.poll(ptr %context)
  br label %look
done:
  ret void
}

; A worker's life: work, spin for a little in case another launch follows, then sleep.
define internal void @serve(ptr %worker) {
entry:
  %lock.p = getelementptr %Worker, ptr %worker, i32 0, i32 1
  %lock = load ptr, ptr %lock.p
  br label %arrive
arrive:
  %seen = load atomic i64, ptr @epoch seq_cst, align 8
  %entered = atomicrmw add ptr @inside, i64 1 seq_cst
  %job = load atomic ptr, ptr @job seq_cst, align 8
  %no_job = icmp eq ptr %job, null
  br i1 %no_job, label %leave, label %help
help:
  call void @work(ptr %job)
  br label %leave
leave:
  %left = atomicrmw sub ptr @inside, i64 1 seq_cst
  br label %spin
spin:
  %spins = phi i64 [0, %leave], [%next, %wait]
  %epoch = load atomic i64, ptr @epoch monotonic, align 8
  %is_new = icmp ne i64 %epoch, %seen
  br i1 %is_new, label %arrive, label %wait
wait:
  $PAUSE
  %next = add i64 %spins, 1
  %patient = icmp slt i64 %spins, $WORKER_SPINS
  br i1 %patient, label %spin, label %announce
announce:
  store atomic i64 1, ptr %worker seq_cst, align 8
  %last_epoch = load atomic i64, ptr @epoch seq_cst, align 8
  %missed = icmp ne i64 %last_epoch, %seen
  br i1 %missed, label %retract, label %sleep
retract:
  %flag = atomicrmw xchg ptr %worker, i64 0 seq_cst
  %in_time = icmp ne i64 %flag, 0
  br i1 %in_time, label %arrive, label %sleep
sleep:
  %woken = call i32 @surak.py.PyThread_acquire_lock(ptr %lock, i32 1)
  br label %arrive
}

; Claim pieces in order until none is left. A fault stops further claims, but every earlier piece
; has been claimed by then, so the fault that is kept does not depend on timing.
define internal void @work(ptr %job) {
entry:
  %task = load ptr, ptr %job
  %words.p = getelementptr %Job, ptr %job, i32 0, i32 1
  %units.p = getelementptr %Job, ptr %job, i32 0, i32 2
  %grain.p = getelementptr %Job, ptr %job, i32 0, i32 3
  %record.p = getelementptr %Job, ptr %job, i32 0, i32 4
  %record_words.p = getelementptr %Job, ptr %job, i32 0, i32 5
  %next.p = getelementptr %Job, ptr %job, i32 0, i32 6
  %first_failed.p = getelementptr %Job, ptr %job, i32 0, i32 7
  %lock.p = getelementptr %Job, ptr %job, i32 0, i32 8
  %words = load ptr, ptr %words.p
  %units = load i64, ptr %units.p
  %grain = load i64, ptr %grain.p
  %record_words = load i64, ptr %record_words.p
  %fuel = alloca i64
  store i64 $FUEL, ptr %fuel
  %mine = alloca i64, i64 %record_words
  br label %claim
claim:
  %begin = atomicrmw add ptr %next.p, i64 %grain monotonic
  %more = icmp slt i64 %begin, %units
  br i1 %more, label %run, label %done
run:
  %beyond = add i64 %begin, %grain
  %end = call i64 @llvm.smin.i64(i64 %beyond, i64 %units)
  %failed = call i1 %task(ptr %words, i64 %begin, i64 %end, ptr %mine, ptr %fuel)
  br i1 %failed, label %stop, label %claim
stop:
  store atomic i64 %units, ptr %next.p monotonic, align 8
  br label %lock
lock:
  %held = atomicrmw xchg ptr %lock.p, i64 1 acquire
  %was_free = icmp eq i64 %held, 0
  br i1 %was_free, label %compare, label %lock
compare:
  %first_failed = load i64, ptr %first_failed.p
  %is_earlier = icmp slt i64 %begin, %first_failed
  br i1 %is_earlier, label %keep, label %unlock
keep:
  store i64 %begin, ptr %first_failed.p
  %record = load ptr, ptr %record.p
  %bytes = mul i64 %record_words, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %record, ptr %mine, i64 %bytes, i1 false)
  br label %unlock
unlock:
  store atomic i64 0, ptr %lock.p release, align 8
  br label %done
done:
  ret void
}
