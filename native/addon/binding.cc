// The Node-API face of one family's engine. workspace/api/binding.ts declares it, and says what each method does.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>

#include "addon/engine_thread.h"

namespace {

Answer number(double value) {
  return [value](Napi::Env env) { return Napi::Number::New(env, value); };
}

Answer failure(const ColiDriver *driver) {
  std::string message = coli_driver_error(driver);
  return [message](Napi::Env env) -> Napi::Value { throw Napi::Error::New(env, message); };
}

Answer outcome(const ColiDriver *driver, bool ok) { return ok ? number(0) : failure(driver); }

int64_t integer(Napi::Value value) { return value.As<Napi::Number>().Int64Value(); }
std::string text(Napi::Value value) { return value.As<Napi::String>(); }

template <typename Item> Napi::TypedArrayOf<Item> typed(Napi::Value value, napi_typedarray_type type) {
  if (!value.IsTypedArray() || value.As<Napi::TypedArray>().TypedArrayType() != type)
    throw Napi::TypeError::New(value.Env(), "Another kind of typed array was expected.");
  return value.As<Napi::TypedArrayOf<Item>>();
}

// The engine keeps pointers into its flags.
struct CommandLine {
  std::vector<std::string> words;
  std::vector<char *> pointers;
  std::string isa;
};

class Binding : public Napi::ObjectWrap<Binding> {
public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "Binding",
                       {InstanceMethod("load", &Binding::load), InstanceMethod("close", &Binding::close),
                        InstanceMethod("flush", &Binding::flush), InstanceMethod("stats", &Binding::stats),
                        InstanceMethod("attach", &Binding::attach), InstanceMethod("start", &Binding::start),
                        InstanceMethod("next", &Binding::next), InstanceMethod("stop", &Binding::stop),
                        InstanceMethod("reachable", &Binding::reachable),
                        InstanceMethod("truncate", &Binding::truncate), InstanceMethod("snapshot", &Binding::snapshot),
                        InstanceMethod("stage", &Binding::stage), InstanceMethod("restore", &Binding::restore)});
  }

  explicit Binding(const Napi::CallbackInfo &call) : ObjectWrap(call), thread(EngineThread::start(call.Env())) {}
  ~Binding() override { thread->end(); }

private:
  // Submits work on the slot that the first argument names.
  Napi::Value in_slot(const Napi::CallbackInfo &call, std::function<Answer(ColiDriver *, int64_t)> work) {
    return thread->submit(call.Env(), [slot = integer(call[0]), work = std::move(work)](ColiDriver *driver) {
      return coli_driver_has_slot(driver, slot) ? work(driver, slot) : failure(driver);
    });
  }

  Napi::Value load(const Napi::CallbackInfo &call) {
    auto line = std::make_shared<CommandLine>();
    auto words = call[0].As<Napi::Array>();
    for (uint32_t i = 0; i < words.Length(); i++) line->words.push_back(text(words.Get(i)));
    for (std::string &word : line->words) line->pointers.push_back(word.data());
    line->pointers.push_back(nullptr);
    line->isa = text(call[1]);
    thread->keep(line);
    return thread->submit(call.Env(), [line](ColiDriver *driver) {
      return outcome(driver, coli_driver_load(driver, line->pointers.data(), line->isa.c_str()));
    });
  }

  Napi::Value close(const Napi::CallbackInfo &call) {
    auto closed =
        thread->submit(call.Env(), [](ColiDriver *driver) { return outcome(driver, coli_driver_unload(driver)); });
    thread->flush();
    thread->end();
    return closed;
  }

  void flush(const Napi::CallbackInfo &) { thread->flush(); }

  Napi::Value stats(const Napi::CallbackInfo &call) {
    return thread->submit(call.Env(), [](ColiDriver *driver) -> Answer {
      if (!coli_driver_has_slot(driver, 0)) return failure(driver);
      return [stats = coli_driver_stats(driver)](Napi::Env env) {
        auto object = Napi::Object::New(env);
        object.Set("backend", stats.backend);
        object.Set("isa", stats.isa);
        object.Set("threads", stats.threads);
        object.Set("stateBytes", stats.state_bytes);
        object.Set("passes", stats.passes);
        object.Set("expertHits", stats.expert_hits);
        object.Set("expertMisses", stats.expert_misses);
        object.Set("gpuExpertHits", stats.gpu_expert_hits);
        object.Set("bytesRead", stats.bytes_read);
        return object;
      };
    });
  }

  Napi::Value attach(const Napi::CallbackInfo &call) {
    auto given = typed<float>(call[2], napi_float32_array);
    auto values = std::make_shared<std::vector<float>>(given.Data(), given.Data() + given.ElementLength());
    return in_slot(call, [header = text(call[1]), values](ColiDriver *driver, int64_t) {
      return outcome(driver, coli_driver_attach(driver, header.c_str(), values->data(), (int64_t)values->size()));
    });
  }

  Napi::Value start(const Napi::CallbackInfo &call) {
    auto ids = typed<int32_t>(call[2], napi_int32_array);
    std::vector<int32_t> prompt(ids.Data(), ids.Data() + ids.ElementLength());
    return in_slot(call, [header = text(call[1]), prompt = std::move(prompt)](ColiDriver *driver, int64_t slot) {
      return outcome(driver, coli_driver_start(driver, slot, header.c_str(), prompt.data(), (int64_t)prompt.size()));
    });
  }

  Napi::Value next(const Napi::CallbackInfo &call) {
    return in_slot(call, [](ColiDriver *driver, int64_t slot) {
      int32_t token = coli_driver_next(driver, slot);
      return token == COLI_NEXT_PENDING ? Answer() : token == COLI_NEXT_FAILED ? failure(driver) : number(token);
    });
  }

  Napi::Value stop(const Napi::CallbackInfo &call) {
    staged.erase(integer(call[0]));
    return in_slot(call, [](ColiDriver *driver, int64_t slot) {
      coli_driver_stop(driver, slot);
      int64_t count;
      coli_driver_tokens(driver, slot, &count);
      return number((double)count);
    });
  }

  Napi::Value reachable(const Napi::CallbackInfo &call) {
    return in_slot(call, [length = integer(call[1])](ColiDriver *driver, int64_t slot) {
      return number((double)coli_driver_reachable(driver, slot, length));
    });
  }

  Napi::Value truncate(const Napi::CallbackInfo &call) {
    return in_slot(call, [length = integer(call[1])](ColiDriver *driver, int64_t slot) {
      return number(coli_driver_truncate(driver, slot, length));
    });
  }

  // The buffer is the engine's own memory, so JavaScript's thread copies nothing.
  Napi::Value snapshot(const Napi::CallbackInfo &call) {
    size_t spare = call[1].As<Napi::Number>().Uint32Value();
    return in_slot(call, [spare](ColiDriver *driver, int64_t slot) -> Answer {
      size_t bytes;
      std::shared_ptr<char> memory(coli_driver_snapshot(driver, slot, spare, &bytes), std::free);
      if (!memory) return failure(driver);
      return [memory, length = bytes + spare](Napi::Env env) {
        return Napi::Buffer<char>::NewOrCopy(env, memory.get(), length, [memory](Napi::Env, char *) {});
      };
    });
  }

  // A copy, since JavaScript may change or give away its bytes while the engine reads them.
  void stage(const Napi::CallbackInfo &call) {
    auto piece = typed<uint8_t>(call[1], napi_uint8_array);
    std::vector<uint8_t> &bytes = staged[integer(call[0])];
    if (integer(call[2]) == 0) bytes.clear();
    bytes.reserve((size_t)integer(call[3]));
    bytes.insert(bytes.end(), piece.Data(), piece.Data() + piece.ElementLength());
  }

  Napi::Value restore(const Napi::CallbackInfo &call) {
    auto bytes = std::exchange(staged[integer(call[0])], {});
    return in_slot(call, [bytes = std::move(bytes)](ColiDriver *driver, int64_t slot) -> Answer {
      if (!coli_driver_restore(driver, slot, bytes.data(), bytes.size())) return failure(driver);
      int64_t count;
      const int32_t *first = coli_driver_tokens(driver, slot, &count);
      return [tokens = std::vector<int32_t>(first, first + count)](Napi::Env env) {
        auto ids = Napi::Int32Array::New(env, tokens.size());
        std::copy(tokens.begin(), tokens.end(), ids.Data());
        return ids;
      };
    });
  }

  std::shared_ptr<EngineThread> thread;
  std::map<int64_t, std::vector<uint8_t>> staged; // by slot
};

Napi::Object initialise(Napi::Env env, Napi::Object exports) {
  exports.Set("Binding", Binding::define(env));
  return exports;
}

} // namespace

NODE_API_MODULE(coli, initialise)
