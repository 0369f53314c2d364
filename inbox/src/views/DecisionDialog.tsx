import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useTranslate } from '../language.ts';
import type { Card, Choice } from '../types.ts';
import { Facts, labelChoice } from './ApprovalCard.tsx';
import { Modal } from './Modal.tsx';
import { Problem } from './parts.tsx';

interface Props {
  card: Card;
  choice: Choice;
  /** While nobody is signed in. The comment is kept for when the same person returns. */
  isHidden: boolean;
  send(comment: string | undefined): Promise<void>;
  /** For a failure that comes after the dialog was closed. */
  report(error: Error): void;
  onClose(): void;
}

export function DecisionDialog({ card, choice, isHidden, send, report, onClose }: Props): VNode | null {
  const t = useTranslate();
  const [comment, setComment] = useState('');
  const [problem, setProblem] = useState<string>();
  const [isSending, setSending] = useState(false);
  const [asksToDiscard, setAsksToDiscard] = useState(false);
  const field = useRef<HTMLTextAreaElement>(null);
  const hasComment = comment.trim() !== '';

  useLayoutEffect(() => field.current?.focus(), [isHidden]);
  useEffect(() => {
    const warn = (event: Event): void => event.preventDefault();
    if (hasComment) addEventListener('beforeunload', warn);
    return () => removeEventListener('beforeunload', warn);
  }, [hasComment]);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isSending) return;
    if (choice === 'reject' && !hasComment) {
      field.current?.focus();
      return setProblem(t('Say why you reject it.', '请填写驳回原因。'));
    }
    setProblem(undefined);
    setSending(true);
    await send(hasComment ? comment : undefined).catch((error: Error) =>
      field.current ? setProblem(error.message) : report(error),
    );
    setSending(false);
  }

  if (isHidden) return null;
  const dismiss = (): void => (hasComment ? setAsksToDiscard(true) : onClose());
  const keepEditing = (): void => setAsksToDiscard(false);
  const discardQuestion = t('Discard what you have typed?', '放弃已填写的内容？');
  return (
    <>
      <Modal class="question" label={card.title} onDismiss={dismiss}>
        <form class="stack" aria-busy={isSending} onSubmit={submit}>
          <h2 class="wrap">{card.title}</h2>
          <Facts card={card} />
          <div class="stack tight">
            <label for="comment">{t('Comment', '审批意见')}</label>
            <textarea
              ref={field}
              id="comment"
              rows={3}
              aria-required={choice === 'reject'}
              value={comment}
              onInput={(event) => {
                setComment(event.currentTarget.value);
                setProblem(undefined);
              }}
            />
          </div>
          {problem && <Problem>{problem}</Problem>}
          <div class="choices">
            <button type="button" onClick={dismiss}>
              {t('Close', '关闭')}
            </button>
            <button type="submit" class={choice === 'reject' ? 'primary danger' : 'primary'} aria-disabled={isSending}>
              {labelChoice(choice, t)}
            </button>
          </div>
        </form>
      </Modal>
      {asksToDiscard && (
        <Modal class="question" label={discardQuestion} onDismiss={keepEditing}>
          <div class="stack">
            <h2>{discardQuestion}</h2>
            <div class="choices">
              <button type="button" onClick={keepEditing}>
                {t('Keep editing', '继续编辑')}
              </button>
              <button type="button" class="primary danger" onClick={onClose}>
                {t('Discard', '放弃')}
              </button>
            </div>
          </div>
        </Modal>
      )}
    </>
  );
}
