"""A Trainer's compute_loss keeps the logits of every training step. The model is then evaluated and
saved."""

import os
import sys
import tempfile

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
import torch
from transformers import BertConfig, BertForMaskedLM, Trainer, TrainingArguments

LEAKY = sys.argv[1] == "leaky"
VOCAB, MASK = 2000, 1


class Masked(torch.utils.data.Dataset):
    def __init__(self, rows):
        self.tokens = torch.randint(2, VOCAB, (rows, 32))

    def __len__(self):
        return len(self.tokens)

    def __getitem__(self, i):
        tokens, hide = self.tokens[i], torch.rand(32) < 0.2
        return {
            "input_ids": tokens.masked_fill(hide, MASK),
            "labels": tokens.masked_fill(~hide, -100),
        }


class ConfidenceTrainer(Trainer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.train_logits = []

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        outputs = model(**inputs)
        if model.training:
            logits = outputs.logits.detach()
            self.train_logits.append(logits if LEAKY else logits.max().item())  # BLAME
        return (outputs.loss, outputs) if return_outputs else outputs.loss


def main(out):
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=VOCAB,
        hidden_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=256,
    )
    args = TrainingArguments(
        out,
        num_train_epochs=4,
        per_device_train_batch_size=8,
        per_device_eval_batch_size=16,
        save_strategy="epoch",
        save_total_limit=1,
        logging_strategy="no",
        report_to="none",
        use_cpu=True,
        disable_tqdm=True,
        prediction_loss_only=True,
    )
    trainer = ConfidenceTrainer(
        model=BertForMaskedLM(config),
        args=args,
        train_dataset=Masked(400),
        eval_dataset=Masked(6000),
    )
    print("loaded", flush=True)
    trainer.train()
    print("trained", len(trainer.train_logits), "steps", flush=True)
    loss = trainer.evaluate()["eval_loss"]
    trainer.save_model(f"{out}/final")
    print("loss", loss, flush=True)


with tempfile.TemporaryDirectory() as folder:
    main(folder)
