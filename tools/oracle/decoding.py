"""Finds a prompt whose greedy reply doesn't hang on rounding."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

import torch
import transformers

from .errors import Refusal
from .media import Media
from .shrink import WINDOWS, find
from .ties import TiltedChoices

# Enough to cross the engines' block sizes. A prompt is longer if that crosses a window of up to LONGEST_WINDOW.
PROMPT_TOKENS = 150
LONGEST_WINDOW = 1024
NEW_TOKENS = 24
# The likeliest token leads by this much, and two ways of running agree this well.
LEAST_MARGIN = 0.02
AGREEMENT = 1e-4
# A reply that repeats a few tokens would say little about the positions after the prompt.
LEAST_DISTINCT = 8
# Text around each image or sound. The last one has just this much after it, so that it weighs on the logits.
LEAST_TEXT = 5


@dataclass
class Outcome:
    prompt: list[int]
    ids: list[int]
    logits: torch.Tensor  # [NEW_TOKENS, vocabulary]

    @property
    def margin(self) -> float:
        best = self.logits.topk(2).values
        return float((best[:, 0] - best[:, 1]).min())


def decode_greedily(model: transformers.PreTrainedModel, prompt: list[int], media: Media) -> Outcome:
    ids: list[int] = []
    rows: list[torch.Tensor] = []
    state: dict[str, object] = {}
    for _ in range(NEW_TOKENS):
        inputs = {"input_ids": torch.tensor([ids[-1:]])} if state else media.inputs(prompt + ids)
        output = model(**inputs, use_cache=True, **state)
        state = {key: output[key] for key in ("past_key_values", "cache_params") if key in output}
        rows.append(output.logits[0, -1])
        ids.append(int(rows[-1].argmax()))
    return Outcome(prompt, ids, torch.stack(rows))


def flaw_of(model: transformers.PreTrainedModel, outcome: Outcome, media: Media, least_distinct: int) -> str | None:
    if not outcome.margin >= LEAST_MARGIN:
        return f"two tokens were within {LEAST_MARGIN} of each other"
    if len(set(outcome.ids)) < least_distinct:
        return "the reply repeated a few tokens"
    if media.reserved & set(outcome.ids):
        return "the reply held a placeholder"
    inputs = media.inputs(outcome.prompt + outcome.ids[:-1])
    for direction in (1, -1):
        with TiltedChoices(direction):
            logits = model(**inputs, use_cache=False).logits[0, -NEW_TOKENS:]
        if not float((logits - outcome.logits).abs().max()) < AGREEMENT:
            return "the logits changed without transformers' cache, or with a tie broken another way"
    return None


def prompt_length(config: transformers.PreTrainedConfig) -> int:
    window = find(config.to_dict(), WINDOWS)
    length = max(PROMPT_TOKENS, window + NEW_TOKENS if window <= LONGEST_WINDOW else 0)
    return max(1, min(length, (getattr(config, "max_position_embeddings", None) or 2 * length) - NEW_TOKENS))


def place_media(text: list[int], media: Media) -> list[int]:
    prompt = list(text)
    for index, item in reversed(list(enumerate(media.items))):
        at = (len(text) - LEAST_TEXT) * (index + 1) // len(media.items)
        prompt[at:at] = [item.placeholder] * item.rows
    return prompt


def suits(prompt: list[int], media: Media) -> bool:
    """Its reserved tokens are the items' rows, in one run for each."""
    runs = [(token, len(list(run))) for token, run in itertools.groupby(prompt) if token in media.reserved]
    return runs == [(item.placeholder, item.rows) for item in media.items]


def prompts_for(
    model: transformers.PreTrainedModel, media: Media, length: int | None, count: int, earlier: object = None
) -> Iterator[list[int]]:
    ids = range(model.get_input_embeddings().num_embeddings)
    if earlier and isinstance(earlier, list) and all(token in ids for token in earlier) and suits(earlier, media):
        yield earlier
    rows = sum(item.rows for item in media.items)
    least = rows + LEAST_TEXT * (len(media.items) + 1) if rows else 1
    if length and length < least:
        raise Refusal(f"the files take {rows} tokens, and need text around them. Give --prompt-tokens {least} or more.")
    length = length or max(least, prompt_length(model.config.get_text_config()))
    plain = [token for token in ids if token not in media.reserved]
    for seed in range(count):
        yield place_media(random.Random(seed).choices(plain, k=length - rows), media)


def find_outcome(
    model: transformers.PreTrainedModel, media: Media, prompts: Iterator[list[int]], varied: bool
) -> Outcome | str:
    """A sound outcome, or the commonest reason why there is none. Trained weights need not give a `varied` reply."""
    flaws: list[str] = []
    for prompt in prompts:
        outcome = decode_greedily(model, prompt, media)
        flaw = flaw_of(model, outcome, media, LEAST_DISTINCT if varied else 1)
        if not flaw:
            return outcome
        flaws.append(flaw)
    return max(flaws, key=flaws.count)
