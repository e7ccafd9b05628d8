// The prompts that measure an atlas. Each is read as plain text, so that a chat template's tokens count for no topic.

/** Prompts by topic. */
export type Topics = Readonly<Record<string, readonly string[]>>;

export const TOPICS: Topics = {
  Code: [
    "def merge(left, right):\n    out = []\n    while left and right:\n        out.append(left.pop(0))\n    return out + left + right",
    "const rows = await fetch(url).then((reply) => reply.json());\nfor (const row of rows) { console.log(row.id); }",
    "static int length(struct node *head) {\n  int n = 0;\n  while (head != NULL) { head = head->next; n++; }\n  return n;\n}",
    "SELECT u.name, COUNT(*) AS visits FROM users u JOIN events e ON e.user_id = u.id GROUP BY u.name ORDER BY visits DESC;",
    "fn main() { let mut seen = HashMap::new(); for line in stdin().lines() { *seen.entry(line.unwrap()).or_insert(0) += 1; } }",
  ],
  Mathematics: [
    "Solve 3x^2 - 12x + 9 = 0. Dividing by 3 gives x^2 - 4x + 3 = 0, so x = 1 or x = 3.",
    "Prove that every bounded monotone sequence of real numbers converges, and that its limit equals the supremum or the infimum of its terms.",
    "Let A be a symmetric matrix. Show that its eigenvalues are real, and that eigenvectors of distinct eigenvalues are orthogonal.",
    "Integrate x sin x by parts from 0 to pi, then differentiate the result to check that the antiderivative is correct.",
    "If p is prime and does not divide a, then a^(p-1) is congruent to 1 modulo p. Hence compute 7^222 modulo 11.",
  ],
  Science: [
    "Explain how chlorophyll absorbs photons, splits water and drives electrons along the membrane, so that a leaf can fix carbon dioxide as sugar.",
    "When a massive star exhausts its fuel, gravity crushes the iron core, and a burst of neutrinos blows the outer layers into space.",
    "A catalyst lowers the activation energy of a reaction without shifting its equilibrium, so more molecules react at the same temperature.",
    "Where an oceanic plate sinks beneath a continent, the mantle above it melts, and magma rises to feed a chain of volcanoes.",
    "Why does a changing magnetic field induce a current in a copper coil, and how does the voltage depend on the frequency?",
  ],
  Medicine: [
    "The patient presents with fever, a productive cough and pain on breathing. A chest radiograph suggests pneumonia, and antibiotics are started.",
    "In diabetes, chronically high blood glucose damages the kidneys, nerves and retina. When should insulin be added to oral therapy?",
    "List the symptoms of an acute stroke, and the contraindications that a physician must exclude before giving a drug to dissolve the clot.",
    "After abdominal surgery, nurses monitor the pulse, blood pressure and wound for signs of bleeding, infection or venous thrombosis.",
    "The biopsy confirmed a malignant tumour that had spread to the lymph nodes, so the oncologist recommended chemotherapy and radiation.",
  ],
  Law: [
    "The tenant shall indemnify the landlord against all claims arising from any breach of this agreement, except as otherwise provided by statute.",
    "On appeal, the defendant argued that the evidence was obtained without a warrant, and that the trial judge should have excluded it.",
    "To establish negligence, what must a plaintiff prove about the duty of care, its breach, causation and the damages that are claimed?",
    "The court held that the regulation exceeded the powers granted by the legislature, and was therefore unconstitutional and void.",
    "A will is valid only if the testator signs it before two witnesses, neither of whom may be a beneficiary of the estate.",
  ],
  Finance: [
    "Quarterly revenue rose on stronger sales, but operating margins narrowed, and the company cut its dividend and its earnings forecast.",
    "Why do bond prices fall when the central bank raises interest rates, and how can investors hedge a portfolio against inflation?",
    "The balance sheet lists assets, liabilities and shareholders' equity, while the cash flow statement adds depreciation back to net income.",
    "Compare a fixed-rate mortgage with a variable loan, allowing for the deposit, the lender's fees, monthly repayments and tax relief.",
    "Shares slid in early trading as the currency weakened, and analysts warned that tighter credit could tip the economy into recession.",
  ],
  Fiction: [
    'She pushed the door open and held her breath. "Is anyone there?" she whispered, but only the rain answered from the dark.',
    "Once upon a time, an old fox lived at the edge of a silver forest, and every night he told the moon his secrets.",
    '"You promised you would come back," he said. His hands were shaking, and he could not bring himself to look at her face.',
    "The captain drew her sword as the dragon circled the tower, its wings blotting out the last red light of the evening.",
    "I remember my grandmother's kitchen, the smell of burnt sugar, and how she laughed until she wept when I crept in barefoot.",
  ],
  Languages: [
    "Mañana vamos a visitar a mis abuelos, que viven en un pueblo pequeño cerca de la montaña.",
    "Pourriez-vous me dire à quelle heure part le prochain train, et où je peux acheter un billet ?",
    "Am Wochenende möchten wir mit den Kindern an den See fahren, wenn das Wetter schön bleibt.",
    "今天天气很好，我们下午一起去公园散步，然后回家做晚饭吧。",
    "Вчера вечером мы долго гуляли по городу и говорили о планах на лето.",
  ],
};
