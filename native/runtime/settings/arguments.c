#include "runtime/settings/values.h"

typedef struct {
  const char *name, *placeholder; // a flag with no placeholder takes no value
  int setting;
  ColiReader *read;
  const char *expects, *help;
} Flag;

typedef struct {
  const char *name;
  int setting;
  ColiReader *read; // NULL if only the launcher reads it
  const char *expects;
  bool needs_experts;
} Variable;

#include "coli_settings.h"

static const Flag *flag_named(const char *name) {
  for (int i = 0; i < COLI_COUNT(flags); i++) {
    if (strcmp(flags[i].name, name) == 0) return &flags[i];
  }
  return NULL;
}

static const char *value_of(const Variable *variable, ColiEnvironment *environment) {
  const char *value = environment ? environment(variable->name) : NULL;
  return value && *value ? value : NULL;
}

static bool refuse(const char *name, const char *value, const char *expects, ColiError *error) {
  return coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s is \"%.200s\", but must be %s.", name, value, expects);
}

bool coli_arguments_read(ColiArguments *arguments, char *const *words, ColiEnvironment *environment, ColiError *error) {
  *arguments = (ColiArguments){
      .options = {.chunk = COLI_DEFAULT_CHUNK, .store = {.readers = COLI_DEFAULT_READERS, .pilot = -1}}, .slots = 1};
  bool given[SETTING_COUNT] = {0};
  for (char *const *word = words; *word; word++) {
    const Flag *flag = flag_named(*word);
    if (!flag) return coli_fail(error, COLI_ERROR_UNSUPPORTED, "There is no flag %.200s.", *word);
    if (flag->placeholder && !*++word)
      return coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s needs a value: %s.", flag->name, flag->expects);
    given[flag->setting] = true;
  }
  for (const Variable *variable = variables; variable < variables + COLI_COUNT(variables); variable++) {
    const char *value = variable->read && !given[variable->setting] ? value_of(variable, environment) : NULL;
    if (!value) continue;
    if (!variable->read(arguments, value)) return refuse(variable->name, value, variable->expects, error);
    given[variable->setting] = true;
  }
  for (char *const *word = words; *word; word++) {
    const Flag *flag = flag_named(*word);
    const char *value = flag->placeholder ? *++word : "";
    if (!flag->read(arguments, value)) return refuse(flag->name, value, flag->expects, error);
  }
  arguments->options.sessions = arguments->slots;
  return true;
}

void coli_arguments_remark(const ColiEngine *engine, ColiEnvironment *environment, FILE *output) {
  for (const Variable *variable = variables; variable < variables + COLI_COUNT(variables); variable++) {
    const char *cause = !variable->read                                                ? "only coli reads it"
                        : variable->needs_experts && engine->experts.layers.count == 0 ? "the model has no experts"
                                                                                       : NULL;
    if (cause && value_of(variable, environment)) fprintf(output, "%s has no effect: %s.\n", variable->name, cause);
  }
}

void coli_arguments_describe(FILE *output) {
  for (const Flag *flag = flags; flag < flags + COLI_COUNT(flags); flag++) {
    int width = 24 - (int)strlen(flag->name);
    fprintf(output, "  %s %-*s%s\n", flag->name, width, flag->placeholder ? flag->placeholder : "", flag->help);
  }
  fputs("Where no flag is given, it reads:", output);
  for (int i = 0, shown = 0; i < COLI_COUNT(variables); i++) {
    if (variables[i].read) fprintf(output, "%s%s", shown++ % 7 ? " " : "\n  ", variables[i].name);
  }
  fputc('\n', output);
}
