"""The sentence encoder sentence-transformers/all-MiniLM-L6-v2, run on arrayd.

`python minilm.py` fetches it and publishes it, once for the machine. After that, any number of
processes encode with that one copy, and none of them loads PyTorch or CUDA.
"""

import math
from pathlib import Path

import arrayd as xp
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
NAME = "minilm"
LAYERS, HEADS, WIDTH, MAX_TOKENS = 6, 12, 384, 256


def publish() -> None:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    vocabulary = Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes()
    members = weights | {"tokenizer": memoryview(vocabulary)}
    xp.publish(NAME, {name: xp.asarray(values) for name, values in members.items()})


class Encoder:
    def __init__(self) -> None:
        self.weights = xp.open_group(NAME)
        tokenizer = Tokenizer.from_str(xp.to_numpy(self.weights["tokenizer"]).tobytes().decode())
        tokenizer.padding, tokenizer.truncation = Padding(), Truncation(MAX_TOKENS)
        self.tokenizer = tokenizer.compile()

    def __call__(self, texts: list[str]) -> xp.Array:
        """A row of unit length for each text."""
        encodings = self.tokenizer.encode_batch(texts)
        tokens = xp.asarray([encoding.ids for encoding in encodings])
        real = xp.asarray([encoding.attention_mask for encoding in encodings]) == 1

        x = self.embed(tokens)
        for layer in range(LAYERS):
            at = f"encoder.layer.{layer}"
            attended = self.attend(f"{at}.attention.self", x, real)
            x = self.add_and_norm(f"{at}.attention.output", x, attended)
            hidden = xp.gelu(self.linear(f"{at}.intermediate.dense", x))
            x = self.add_and_norm(f"{at}.output", x, hidden)
        return xp.l2_normalize(xp.sum(xp.where(real[:, :, None], x, 0), axis=1))

    def embed(self, tokens: xp.Array) -> xp.Array:
        words, positions, kinds = (
            self.weights[f"embeddings.{table}_embeddings.weight"]
            for table in ("word", "position", "token_type")
        )
        return self.norm("embeddings", words[tokens] + kinds[0] + positions[: tokens.shape[1]])

    def attend(self, at: str, x: xp.Array, real: xp.Array) -> xp.Array:
        def by_head(part: str) -> xp.Array:
            split = xp.reshape(self.linear(f"{at}.{part}", x), (*x.shape[:2], HEADS, -1))
            return xp.moveaxis(split, 2, 1)

        scores = by_head("query") @ by_head("key").mT / math.sqrt(WIDTH / HEADS)
        shares = xp.softmax(xp.where(real[:, None, None, :], scores, -math.inf))
        return xp.reshape(xp.moveaxis(shares @ by_head("value"), 1, 2), x.shape)

    def add_and_norm(self, at: str, x: xp.Array, hidden: xp.Array) -> xp.Array:
        return self.norm(at, x + self.linear(f"{at}.dense", hidden))

    def linear(self, at: str, x: xp.Array) -> xp.Array:
        return x @ self.weights[f"{at}.weight"].T + self.weights[f"{at}.bias"]

    def norm(self, at: str, x: xp.Array) -> xp.Array:
        scale, shift = (self.weights[f"{at}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return xp.layer_norm(x, epsilon=1e-12) * scale + shift


if __name__ == "__main__":
    publish()
