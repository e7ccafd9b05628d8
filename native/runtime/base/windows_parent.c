#ifdef _WIN32
#include "runtime/base/parent.h"
#include "runtime/base/windows_shared.h"

// It needs windows.h first.
#include <tlhelp32.h>

static HANDLE parent;

static DWORD parent_id(void) {
  HANDLE processes = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
  if (processes == INVALID_HANDLE_VALUE) return 0;
  PROCESSENTRY32W entry = {.dwSize = sizeof entry};
  BOOL found = Process32FirstW(processes, &entry);
  while (found && entry.th32ProcessID != GetCurrentProcessId()) found = Process32NextW(processes, &entry);
  CloseHandle(processes);
  return found ? entry.th32ParentProcessID : 0;
}

void coli_parent_attach(void) {
  parent = OpenProcess(SYNCHRONIZE, FALSE, parent_id());
  bool by_hand = GetFileType(GetStdHandle(STD_INPUT_HANDLE)) == FILE_TYPE_CHAR;
  if (!by_hand) SetConsoleCtrlHandler(NULL, TRUE);
}

// A parent that can't be opened is not known to be dead. The end of the input still ends the engine.
void coli_parent_await(void) {
  if (!parent || WaitForSingleObject(parent, INFINITE) != WAIT_OBJECT_0) Sleep(INFINITE);
}

void coli_sleep(int milliseconds) { Sleep((DWORD)milliseconds); }
#endif
