"""No leak: Hugging Face's Trainer fine-tunes MiniLM on batches that are padded to their longest
review. The optional argument multiplies the length of the run."""

import os
import random
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

import transformers
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
)

MODEL = os.path.join(sys.prefix, "models", "all-MiniLM-L6-v2")
TOPICS = ["plot", "acting", "soundtrack", "ending", "dialogue", "camera work"]
OPINIONS = [["dull", "clumsy", "far too slow"], ["superb", "moving", "a real delight"]]


def reviews(tokenizer, count):
    rows = []
    for _ in range(count):
        label = random.randrange(2)
        text = " ".join(
            f"The {random.choice(TOPICS)} was {random.choice(OPINIONS[label])}."
            for _ in range(1 + int(random.expovariate(0.7)))
        )
        rows.append({**tokenizer(text, truncation=True, max_length=128), "label": label})
    return rows


def compute_metrics(prediction):
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean()}


def main(scale):
    transformers.set_seed(0)
    transformers.logging.set_verbosity_error()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            max_steps=round(20 * scale),
            per_device_train_batch_size=4,
            logging_steps=4,
            eval_strategy="steps",
            eval_steps=8,
            save_steps=16,
            save_total_limit=1,
            report_to="none",
            disable_tqdm=True,
            use_cpu=True,
        )
        trainer = Trainer(
            model=model,
            args=arguments,
            train_dataset=reviews(tokenizer, 1000),
            eval_dataset=reviews(tokenizer, 32),
            data_collator=DataCollatorWithPadding(tokenizer),
            processing_class=tokenizer,
            compute_metrics=compute_metrics,
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        print(f"accuracy {trainer.evaluate()['eval_accuracy']:.2f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
