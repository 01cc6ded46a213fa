"""The ordinary ways to do the same job, on stock transformers. Their pairs are tokenised before the clock starts."""

import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.speed.race import RoundDone
from benchmarks.speed.workload import GROUPED_BATCHES, SpeedWorkload
from harness.core.ragged import chunks
from harness.text.sequences import Sequences
from harness.training.heap import keeping_freed_memory

# BERT-base keeps 1 MB a token for its backward pass in fp32, and the other contenders hold memory too.
_CPU_TOKENS_A_PASS = 6144


class _Trainer(transformers.Trainer):
    def training_step(self, model: Any, inputs: Any, *more: Any) -> Any:
        """On a CPU a long batch is taken in parts. They keep its padding, so the work is the same."""
        parts = 1 if torch.cuda.is_available() else -(-inputs["input_ids"].numel() // _CPU_TOKENS_A_PASS)
        if parts == 1:
            return super().training_step(model, inputs, *more)
        split = zip(*(values.tensor_split(parts) for values in inputs.values()), strict=True)
        step = super().training_step
        return sum(step(model, dict(zip(inputs, part, strict=True)), *more) for part in split) / parts


@dataclass(frozen=True)
class Peer:
    pad_to: int | None = None
    tuned: bool = False  # grouped by length, no check that waits for the device, batches collated ahead
    compile_mode: str | None = None

    def run(self, workload: SpeedWorkload, round_done: RoundDone) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModelForSequenceClassification.from_pretrained(workload.encoder, num_labels=2)
        if self.compile_mode:
            model.compile(mode=self.compile_mode, dynamic=True)
        pairs, chosen = workload.pairs()
        sequences = pairs.take(chosen)
        rows, batches = _rows(sequences, model.config), self.batches(workload, sequences.lengths)
        tokens = [self._tokens(sequences.lengths[batch], self._a_pass(workload)) for batch in batches]
        schedule, note = workload.schedule(tokens), f"{sum(tokens) / sequences.lengths.sum():.2f} × the tokens"
        rounds = [[rows[row] for number in each.batches for row in batches[number]] for each in schedule]
        ends = dict(zip(np.cumsum([len(each.batches) for each in schedule]).tolist(), schedule, strict=True))

        class EndOfRound(transformers.TrainerCallback):
            def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
                if state.global_step in ends:
                    round_done(ends[state.global_step].share, note)

        with tempfile.TemporaryDirectory() as folder:
            arguments, everything = self._arguments(workload, folder), [row for each in rounds for row in each]
            trainer = _Trainer(model, arguments, self._collator(workload), everything, callbacks=[EndOfRound()])
            trainer.remove_callback(transformers.PrinterCallback)
            if workload.task == "train":
                trainer.train()
                return
            for each, theirs in zip(schedule, rounds, strict=True):
                # Passes are longer than batches on a GPU, so only the timed rounds themselves have their shapes.
                for some in rounds[1:] * 3 if torch.cuda.is_available() and not each.share else [theirs]:
                    trainer.predict(some)
                round_done(each.share, note)

    def batches(self, workload: SpeedWorkload, lengths: np.ndarray) -> list[np.ndarray]:
        """As `Trainer`'s samplers make them. Training pairs come in random order, and a test set is sorted whole."""
        order = np.arange(len(lengths))
        if self.tuned:
            group = GROUPED_BATCHES * workload.batch_size if workload.task == "train" else len(order)
            order = np.lexsort((-lengths, order // group))
        return [order[rows] for rows in chunks(len(order), workload.batch_size)]

    def _a_pass(self, workload: SpeedWorkload) -> int:
        if workload.task == "score":
            return (512 if torch.cuda.is_available() else 32) if self.tuned else workload.batch_size
        # A larger padded batch does not fit on a GPU beside the other contenders, so it is accumulated.
        return max(size for size in range(1, 1 + (256 if self.tuned else 128)) if workload.batch_size % size == 0)

    @property
    def _multiple(self) -> int | None:
        """Each length is a CUDA graph of its own, so there must be few."""
        return 16 if self.compile_mode == "reduce-overhead" else None

    def _tokens(self, lengths: np.ndarray, a_pass: int) -> int:
        """Of a batch, with its padding."""
        passes, step = [lengths[rows] for rows in chunks(len(lengths), a_pass)], self._multiple or 1
        return sum(len(each) * (self.pad_to or -(-int(each.max()) // step) * step) for each in passes)

    def _collator(self, workload: SpeedWorkload) -> Any:
        tokeniser = transformers.AutoTokenizer.from_pretrained(workload.encoder)
        if self.pad_to:
            return transformers.DataCollatorWithPadding(tokeniser, "max_length", self.pad_to)
        return transformers.DataCollatorWithPadding(tokeniser, pad_to_multiple_of=self._multiple)

    def _arguments(self, workload: SpeedWorkload, folder: str) -> Any:
        on_gpu, a_pass = torch.cuda.is_available(), self._a_pass(workload)
        tuning = {
            "logging_nan_inf_filter": False,
            "dataloader_num_workers": 4 * on_gpu,
            "dataloader_persistent_workers": on_gpu,
        }
        return transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=a_pass,
            per_device_eval_batch_size=a_pass,
            gradient_accumulation_steps=max(workload.batch_size // a_pass, 1),
            train_sampling_strategy="sequential",  # the batches are already made
            num_train_epochs=1,
            learning_rate=2e-5,
            weight_decay=0.01,
            optim="adamw_torch_fused",
            bf16=workload.precision == "bf16",
            fp16=workload.precision == "fp16",
            use_cpu=not on_gpu,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **(tuning if self.tuned else {}),
        )


def _rows(sequences: Sequences, config: Any) -> list[dict[str, Any]]:
    columns = {"input_ids": sequences.ids}
    if getattr(config, "type_vocab_size", 1) > 1:
        columns["token_type_ids"] = sequences.segments
    rows: list[dict[str, Any]] = [
        {name: values[start:end].tolist() for name, values in columns.items()}
        for start, end in zip(sequences.offsets[:-1], sequences.offsets[1:], strict=True)
    ]
    for row, right in zip(rows, sequences.labels.get("is_gold", ()), strict=False):
        row["label"] = int(right)
    return rows


@dataclass(frozen=True)
class _WithOurHeap(Peer):
    @keeping_freed_memory()
    def run(self, workload: SpeedWorkload, round_done: RoundDone) -> None:
        super().run(workload, round_done)


PEERS = {
    "padded": Peer(pad_to=512),
    "trainer": Peer(),
    "tuned": Peer(tuned=True),
    "heap": _WithOurHeap(tuned=True),
    "compiled": Peer(tuned=True, compile_mode="default"),
    "graphs": Peer(tuned=True, compile_mode="reduce-overhead"),
}
