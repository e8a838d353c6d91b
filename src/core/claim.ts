import { hash } from "node:crypto";

/** A write's entry in the ledger, as the layers below the ledger see it. */
export interface Claim {
  /** The caller's key, or one made up for a write that has none. */
  readonly key: string;
  /** The key for servers. It is derived for each caller, so that two behind one credential never meet. */
  readonly upstreamKey: string;
  readonly isKeyChosen: boolean;
  /** Whether an earlier try may have had its effect. This one may then only find that out. */
  readonly isRepeat: boolean;
  /** The server's ledger to which the write was, or is about to be, sent. */
  readonly ledger: string | undefined;
  /** Records another `ledger`, for whoever finds the entry after a crash. The write may leave if it resolves true. */
  moveTo(ledger: string | undefined): Promise<boolean>;
}

/** A key that cannot meet another caller's, or the same caller's for another capability. */
export function scopedKey(callerId: string, capability: string, key: string): string {
  return hash("sha256", JSON.stringify([callerId, capability, key])).slice(0, 32);
}
