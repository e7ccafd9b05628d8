// The thread that owns a driver. It runs JavaScript's jobs between forward passes, and settles their promises.
#pragma once

#include <napi.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

extern "C" {
#include "addon/driver.h"
}

// Runs on JavaScript's thread, and makes a promise's value or throws its error.
using Answer = std::function<Napi::Value(Napi::Env)>;
// Runs on the engine's thread, and again after each pass until it has an answer. It holds no JavaScript value.
using Work = std::function<Answer(ColiDriver *)>;

class EngineThread {
public:
  // It lives until `end`, or until its environment does: a worker may be terminated at any time.
  static std::shared_ptr<EngineThread> start(Napi::Env env) {
    auto self = std::make_shared<EngineThread>();
    auto finalize = [self](Napi::Env, void *, EngineThread *) {
      self->end();
      coli_driver_join(self->thread); // Node frees `wake` after this
    };
    self->wake = Wake::New(env, "coli", 0, 1, self.get(), finalize);
    self->wake.Unref(env);
    self->driver = coli_driver_new();
    if (self->driver) self->thread = coli_driver_spawn(run, self.get());
    if (self->thread) return self;
    coli_driver_free(self->driver);
    self->wake.Release();
    throw Napi::Error::New(env, "Cannot start the engine's thread.");
  }

  // Only an unsettled promise keeps the process alive.
  Napi::Promise submit(Napi::Env env, Work work) {
    if (ended) throw Napi::Error::New(env, "The engine is closed.");
    napi_deferred deferred;
    napi_value promise;
    if (napi_create_promise(env, &deferred, &promise) != napi_ok) throw Napi::Error::New(env);
    unsent.push_back({std::move(work), deferred});
    if (unsettled++ == 0) wake.Ref(env);
    return {env, promise};
  }

  // Holds memory that the driver points to, for as long as there is a driver.
  void keep(std::shared_ptr<void> memory) { kept.push_back(std::move(memory)); }

  // Jobs that are sent together share their next pass.
  void flush() {
    std::lock_guard lock(mutex);
    for (Job &job : std::exchange(unsent, {})) inbox.push_back(std::move(job));
    changed.notify_one();
  }

  // The thread runs the jobs that it was sent, frees the driver and ends.
  void end() {
    std::lock_guard lock(mutex);
    ended = true;
    changed.notify_one();
  }

private:
  struct Job {
    Work work;
    napi_deferred deferred;
  };
  struct Reply {
    Answer answer;
    napi_deferred deferred;
  };

  static void *run(void *self) {
    static_cast<EngineThread *>(self)->serve();
    return nullptr;
  }

  void serve() {
    bool heard = true;
    for (bool busy = false, last = false; !last;) {
      std::vector<Job> jobs;
      {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return busy || ended || !inbox.empty(); });
        jobs.swap(inbox);
        last = ended;
      }
      // A job that waits hears of its turn's end before a later one starts another in that slot.
      for (Job &job : jobs) {
        waiting.push_back(std::move(job));
        try_waiting();
      }
      try_waiting();
      if (publish() && heard) heard = wake.NonBlockingCall() != napi_closing;
      busy = !last && coli_driver_step(driver);
    }
    coli_driver_free(driver);
    if (heard) wake.Release();
  }

  void try_waiting() {
    for (Job &job : std::exchange(waiting, {})) {
      if (Answer answer = job.work(driver)) {
        ready.push_back({std::move(answer), job.deferred});
      } else {
        waiting.push_back(std::move(job));
      }
    }
  }

  bool publish() {
    if (ready.empty()) return false;
    std::lock_guard lock(mutex);
    for (Reply &reply : std::exchange(ready, {})) outbox.push_back(std::move(reply));
    return true;
  }

  // Settling fails only in a worker that is being terminated, where nobody is left to tell.
  static void deliver(Napi::Env env, Napi::Function, EngineThread *self, void *) {
    if (env == nullptr) return;
    std::vector<Reply> replies;
    {
      std::lock_guard lock(self->mutex);
      replies.swap(self->outbox);
    }
    for (Reply &reply : replies) {
      if (--self->unsettled == 0) self->wake.Unref(env);
      try {
        napi_resolve_deferred(env, reply.deferred, reply.answer(env));
      } catch (const Napi::Error &error) {
        napi_reject_deferred(env, reply.deferred, error.Value());
      }
    }
  }

  using Wake = Napi::TypedThreadSafeFunction<EngineThread, void, deliver>;
  Wake wake;
  ColiDriverThread *thread = nullptr;

  // JavaScript's thread alone uses these.
  std::vector<Job> unsent;
  int64_t unsettled = 0;
  std::vector<std::shared_ptr<void>> kept;

  // The engine's thread alone uses these.
  ColiDriver *driver = nullptr;
  std::vector<Job> waiting;
  std::vector<Reply> ready;

  // Both do, under the mutex. Only JavaScript's writes `ended`.
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Job> inbox;
  std::vector<Reply> outbox;
  bool ended = false;
};
