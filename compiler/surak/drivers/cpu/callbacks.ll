
; What a running kernel asks of Python: to print, and to run the handlers of any signals.
;
; Handlers run where Python itself would run them, on the main thread with the GIL. So none is
; replaced, and if one returns, the launch goes on. If Python raises, the exception stays in the
; launching thread's state, and every thread of the launch leaves at its next poll.

declare void @surak.py.PyEval_RestoreThread(ptr)
declare ptr @surak.py.PyEval_SaveThread()
declare i32 @surak.py.PyErr_CheckSignals()
declare ptr @surak.py.PyObject_CallFunction(ptr, ptr, ...)
declare void @surak.py.Py_DecRef(ptr)
declare void @surak.py.PyErr_SetNone(ptr)
@surak.py.KeyboardInterrupt = external global i8
declare $LONG @surak.py.PyThread_get_thread_ident()
$DECLARE_CLOCK

; printer, the launching thread's state, 1 once Python has raised, when to look for signals next
%Launch = type { ptr, ptr, i64, i64 }

@main_thread = internal global $LONG 0
@unwanted_thread = internal global $LONG 0, align 8
@two_integers = internal constant [3 x i8] c"LL\00"

define void @surak.set_main_thread($LONG %id) {
  store $LONG %id, ptr @main_thread
  ret void
}

; Until this is called again, with 0, that thread's launches raise KeyboardInterrupt.
define void @surak.interrupt_thread($LONG %id) {
  store atomic $LONG %id, ptr @unwanted_thread monotonic, align 8
  ret void
}

; True if the launch must stop. One that is over before its first look is due never takes the GIL.
define i1 @surak.poll(ptr %launch) {
entry:
  %stopped.p = getelementptr %Launch, ptr %launch, i32 0, i32 2
  %stopped = load atomic i64, ptr %stopped.p monotonic, align 8
  %is_stopped = icmp ne i64 %stopped, 0
  %id = call $LONG @surak.py.PyThread_get_thread_ident()
  %unwanted = load atomic $LONG, ptr @unwanted_thread monotonic, align 8
  %is_unwanted = icmp eq $LONG %id, %unwanted
  br i1 %is_unwanted, label %interrupt, label %whose
interrupt:
  call void @enter_python(ptr %launch)
  call void @surak.py.PyErr_SetNone(ptr @surak.py.KeyboardInterrupt)
  call void @leave_python(ptr %launch, i1 true)
  ret i1 true
whose:
  %main = load $LONG, ptr @main_thread
  %is_other = icmp ne $LONG %id, %main
  %is_settled = or i1 %is_stopped, %is_other
  br i1 %is_settled, label %done, label %time
time:
  %due.p = getelementptr %Launch, ptr %launch, i32 0, i32 3
  %due = load i64, ptr %due.p
  %now = call i64 @now()
  %is_early = icmp slt i64 %now, %due
  br i1 %is_early, label %done, label %set
set:
  %next = add i64 %now, $PATIENCE
  store i64 %next, ptr %due.p
  %is_first = icmp eq i64 %due, 0
  br i1 %is_first, label %done, label %look
look:
  call void @enter_python(ptr %launch)
  %status = call i32 @surak.py.PyErr_CheckSignals()
  %raised = icmp ne i32 %status, 0
  call void @leave_python(ptr %launch, i1 %raised)
  ret i1 %raised
done:
  ret i1 %is_stopped
}

; True if the launch must stop. Only the launching thread runs a kernel that prints.
define i1 @surak.print(ptr %launch, i64 %number, ptr %values) {
  %printer = load ptr, ptr %launch
  %address = ptrtoint ptr %values to i64
  call void @enter_python(ptr %launch)
  %result = call ptr (ptr, ptr, ...) @surak.py.PyObject_CallFunction(
    ptr %printer, ptr @two_integers, i64 %number, i64 %address)
  call void @surak.py.Py_DecRef(ptr %result)
  %raised = icmp eq ptr %result, null
  call void @leave_python(ptr %launch, i1 %raised)
  ret i1 %raised
}

define internal void @enter_python(ptr %launch) {
  %state.p = getelementptr %Launch, ptr %launch, i32 0, i32 1
  %state = load ptr, ptr %state.p
  call void @surak.py.PyEval_RestoreThread(ptr %state)
  ret void
}

define internal void @leave_python(ptr %launch, i1 %raised) {
  %state = call ptr @surak.py.PyEval_SaveThread()
  %stopped.p = getelementptr %Launch, ptr %launch, i32 0, i32 2
  %stopped = zext i1 %raised to i64
  store atomic i64 %stopped, ptr %stopped.p monotonic, align 8
  ret void
}

; In nanoseconds.
define internal i64 @now() {
  $READ_CLOCK
  ret i64 %now
}
