#ifdef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <stdlib.h>

#include "runtime/base/windows_shared.h"

// It needs windows.h first.
#include <psapi.h>

char **coli_os_start(int count, wchar_t **words) {
  // In text mode, a line feed gains a carriage return, and 0x1A ends the input.
  _setmode(_fileno(stdin), _O_BINARY);
  _setmode(_fileno(stdout), _O_BINARY);
  char **utf8 = calloc((size_t)count + 1, sizeof *utf8);
  for (int i = 0; utf8 && i < count; i++) {
    if (!(utf8[i] = coli_windows_utf8(words[i]))) return NULL;
  }
  return utf8;
}

void *coli_os_map(int64_t bytes) { return VirtualAlloc(NULL, (size_t)bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }

void coli_os_unmap(void *memory, int64_t bytes) {
  (void)bytes;
  VirtualFree(memory, 0, MEM_RELEASE);
}

double coli_os_seconds(void) {
  LARGE_INTEGER ticks, frequency;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&frequency);
  return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

// The K32 name is kernel32's own, so psapi.dll isn't needed.
int64_t coli_os_peak_rss(void) {
  PROCESS_MEMORY_COUNTERS memory;
  return K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory) ? (int64_t)memory.PeakWorkingSetSize : 0;
}

static unsigned __stdcall run_thread(void *argument) {
  const ColiThread *thread = argument;
  thread->body(thread->argument);
  return 0;
}

bool coli_thread_start(ColiThread *thread, void *(*body)(void *), void *argument, ColiError *error) {
  *thread = (ColiThread){.body = body, .argument = argument};
  thread->handle =
      (HANDLE)_beginthreadex(NULL, COLI_STACK_BYTES, run_thread, thread, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  if (!thread->handle)
    return coli_fail(error, COLI_ERROR_NOMEM, "Cannot start a thread: %s. Lower --threads.", strerror(errno));
  coli_windows_place_thread(thread->handle);
  return true;
}

void coli_thread_join(ColiThread thread) {
  WaitForSingleObject(thread.handle, INFINITE);
  CloseHandle(thread.handle);
}

void coli_thread_yield(void) { SwitchToThread(); }

_Static_assert(sizeof(SRWLOCK) == sizeof(void *) && sizeof(CONDITION_VARIABLE) == sizeof(void *), "see ColiMonitor");
static SRWLOCK *lock(ColiMonitor *monitor) { return (SRWLOCK *)&monitor->lock; }
static CONDITION_VARIABLE *changed(ColiMonitor *monitor) { return (CONDITION_VARIABLE *)&monitor->changed; }

void coli_monitor_init(ColiMonitor *monitor) {
  InitializeSRWLock(lock(monitor));
  InitializeConditionVariable(changed(monitor));
}

void coli_monitor_destroy(ColiMonitor *monitor) { (void)monitor; }
void coli_monitor_enter(ColiMonitor *monitor) { AcquireSRWLockExclusive(lock(monitor)); }
void coli_monitor_leave(ColiMonitor *monitor) { ReleaseSRWLockExclusive(lock(monitor)); }
void coli_monitor_wait(ColiMonitor *monitor) {
  SleepConditionVariableSRW(changed(monitor), lock(monitor), INFINITE, 0);
}
void coli_monitor_notify(ColiMonitor *monitor) { WakeAllConditionVariable(changed(monitor)); }
#endif
